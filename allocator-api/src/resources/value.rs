//! The three kinds of resource value, and their arithmetic.

use abi_stable::StableAbi;

use crate::{List, Name, Quantity};

/// The whole numbers from `begin` to `end`, both included.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Range {
    /// The first.
    pub begin: u64,
    /// The last.
    pub end: u64,
}

/// Whole numbers, such as ports. Collecting ranges sorts and joins them.
#[repr(transparent)]
#[derive(StableAbi, Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Ranges(List<Range>);

impl Ranges {
    /// The ranges, in order and apart from each other.
    pub fn iter(&self) -> impl Iterator<Item = Range> {
        self.0.iter().copied()
    }

    fn contains(&self, part: &Self) -> bool {
        part.iter().all(|range| {
            let place = self.0.partition_point(|own| own.end < range.end);
            self.0.get(place).is_some_and(|own| own.begin <= range.begin)
        })
    }

    fn minus(&self, other: &Self) -> Self {
        let mut left = Vec::new();
        for own in self.iter() {
            let cuts = &other.0[other.0.partition_point(|cut| cut.end < own.begin)..];
            let mut next = Some(own.begin);
            for cut in cuts.iter().take_while(|cut| cut.begin <= own.end) {
                left.extend(next.filter(|&n| n < cut.begin).map(|begin| Range { begin, end: cut.begin - 1 }));
                next = cut.end.checked_add(1);
            }
            left.extend(next.filter(|&n| n <= own.end).map(|begin| Range { begin, end: own.end }));
        }
        Self(left.into())
    }
}

impl FromIterator<Range> for Ranges {
    fn from_iter<I: IntoIterator<Item = Range>>(ranges: I) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().filter(|range| range.begin <= range.end).collect();
        ranges.sort();
        ranges.dedup_by(|next, last| {
            let joins = next.begin <= last.end.saturating_add(1);
            if joins {
                last.end = last.end.max(next.end);
            }
            joins
        });
        Self(ranges.into())
    }
}

/// Named items, such as devices. Collecting names sorts them and drops repeats.
#[repr(transparent)]
#[derive(StableAbi, Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Set(List<Name>);

impl Set {
    /// The items, in order.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(Name::as_str)
    }

    fn has(&self, item: &str) -> bool {
        self.0.binary_search_by(|own| own.as_str().cmp(item)).is_ok()
    }
}

impl<N: Into<Name>> FromIterator<N> for Set {
    fn from_iter<I: IntoIterator<Item = N>>(items: I) -> Self {
        let mut items: Vec<Name> = items.into_iter().map(Into::into).collect();
        items.sort();
        items.dedup();
        Self(items.into())
    }
}

/// How much there is of a resource, or which.
#[repr(u8)]
#[derive(StableAbi, Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// As in `cpus:4`.
    Scalar(Quantity),
    /// As in `ports:[80-89,443-443]`.
    Ranges(Ranges),
    /// As in `devices:{a,b}`.
    Set(Set),
}

impl Value {
    /// `"scalar"`, `"ranges"` or `"set"`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Scalar(_) => "scalar",
            Self::Ranges(_) => "ranges",
            Self::Set(_) => "set",
        }
    }

    /// The quantity, if this is a scalar.
    #[inline]
    pub fn scalar(&self) -> Option<Quantity> {
        match self {
            Self::Scalar(quantity) => Some(*quantity),
            _ => None,
        }
    }

    /// Whether this is 0 or has no items.
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Scalar(quantity) => quantity.0 == 0,
            Self::Ranges(ranges) => ranges.0.is_empty(),
            Self::Set(set) => set.0.is_empty(),
        }
    }

    /// Whether all of `part` is in this.
    pub fn contains(&self, part: &Self) -> bool {
        match (self, part) {
            (Self::Scalar(own), Self::Scalar(part)) => own >= part,
            (Self::Ranges(own), Self::Ranges(part)) => own.contains(part),
            (Self::Set(own), Self::Set(part)) => part.iter().all(|item| own.has(item)),
            _ => false,
        }
    }

    /// The sum or union; `None` if the kinds differ or the sum is above [`Quantity::MAX`].
    pub fn plus(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            (Self::Scalar(a), Self::Scalar(b)) => {
                a.0.checked_add(b.0).map(Quantity).filter(|&sum| sum <= Quantity::MAX).map(Self::Scalar)
            }
            (Self::Ranges(a), Self::Ranges(b)) => Some(Self::Ranges(a.iter().chain(b.iter()).collect())),
            (Self::Set(a), Self::Set(b)) => Some(Self::Set(a.iter().chain(b.iter()).collect())),
            _ => None,
        }
    }

    /// What is in this and not in `other`.
    #[must_use]
    pub fn minus(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Scalar(a), Self::Scalar(b)) => Self::Scalar(a.above(*b)),
            (Self::Ranges(a), Self::Ranges(b)) => Self::Ranges(a.minus(b)),
            (Self::Set(a), Self::Set(b)) => Self::Set(a.iter().filter(|item| !b.has(item)).collect()),
            _ => self.clone(),
        }
    }
}

impl From<Quantity> for Value {
    fn from(quantity: Quantity) -> Self {
        Self::Scalar(quantity)
    }
}
