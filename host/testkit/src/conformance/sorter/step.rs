//! What can happen to a sorter's facts, and what can be asked of it.

use std::fmt;

use allocator_api::{Lanes, Quantity, ResourceId, Time};
use rand::RngExt;
use rand_pcg::Pcg64;

use crate::conformance::rule::{attribute, pick};

/// The host meets the last one only when a step names it.
pub const RESOURCES: [&str; 5] = ["cpus", "mem", "disk", "gpus", "licences"];
const ROLES: [&str; 10] =
    ["a", "b", "c", "*", "eng", "eng/web", "eng/db", "eng/ml/train", "ops/web", "ops/ci"];
const SPANS: [i64; 6] = [1, 1_000, 90_000, 3_600_000, 86_400_000, 2_592_000_000];
const LANES: [Lanes; 5] = [Lanes(1), Lanes(2), Lanes(3), Lanes(1 << 63), Lanes(1 << 40 | 1)];

type Role = &'static str;

#[derive(Clone, Copy)]
pub struct Amount(pub ResourceId, pub Quantity);

#[derive(Clone, Copy)]
pub enum Change {
    Hold(Amount),
    Release,
    Weight(f64),
    Lanes(Lanes),
    Guarantee(Amount),
    Limit(Amount),
    Attribute(&'static str, &'static str),
    Submit { size: Amount, estimate: Time, attribute: Option<(&'static str, &'static str)> },
    Tried,
    Drain,
}

#[derive(Clone)]
pub struct Ask {
    /// Each scope's role, or "" for the root. A scope whose role is absent is left out.
    pub scopes: Vec<(Role, Lanes)>,
    pub seed: u64,
    /// After how many nodes the walk is abandoned.
    pub stop: Option<usize>,
}

#[derive(Clone)]
pub enum Step {
    /// A role that is absent joins first, eligible for every walk.
    Change(Role, Change),
    Leave(Role),
    Total(Amount),
    Wait(Time),
    Walk(Ask),
}

impl Ask {
    pub fn everyone(seed: u64) -> Self {
        Self { scopes: vec![("", Lanes::ALL)], seed, stop: None }
    }
}

impl Amount {
    fn draw(chance: &mut Pcg64) -> Self {
        let thousandths = pick(chance, &[1, 500, 1_000, 1_000, 2_000, 7_000, 30_000, 4_096_000]);
        Self(ResourceId(pick(chance, &[0, 0, 0, 1, 1, 2, 3, 4])), Quantity(thousandths))
    }
}

impl Change {
    fn draw(chance: &mut Pcg64) -> Self {
        match chance.random_range(0..20) {
            0..6 => Self::Hold(Amount::draw(chance)),
            6..8 => Self::Release,
            8 => Self::Weight(pick(chance, &[0.001, 0.5, 2.0, 3.0, 1000.0])),
            9 => Self::Lanes(Lanes::NONE),
            10..12 => Self::Lanes(pick(chance, &LANES)),
            12 => Self::Guarantee(Amount::draw(chance)),
            13 => Self::Limit(Amount::draw(chance)),
            14 => {
                let (key, value) = attribute(chance);
                Self::Attribute(key, value)
            }
            15..18 => Self::Submit {
                size: Amount::draw(chance),
                estimate: if chance.random() { Time::NEVER } else { Time(pick(chance, &SPANS)) },
                attribute: chance.random_bool(0.3).then(|| attribute(chance)),
            },
            18 => Self::Tried,
            _ => Self::Drain,
        }
    }
}

impl Step {
    /// No role leaves, and every walk is whole and starts at the root.
    pub fn plain(chance: &mut Pcg64) -> Self {
        match chance.random_range(0..20) {
            0..13 => Self::Change(pick(chance, &ROLES), Change::draw(chance)),
            13 => {
                let Amount(resource, quantity) = Amount::draw(chance);
                Self::Total(Amount(resource, Quantity(quantity.0 * pick(chance, &[0, 10, 1000]))))
            }
            14..16 => Self::Wait(Time(pick(chance, &SPANS))),
            _ => Self::Walk(Ask::everyone(chance.random::<u16>().into())),
        }
    }

    pub fn abandoning(chance: &mut Pcg64) -> Self {
        let mut step = Self::plain(chance);
        if let Self::Walk(ask) = &mut step {
            ask.stop = pick(chance, &[None, Some(1), Some(1), Some(3)]);
        }
        step
    }

    pub fn confined(chance: &mut Pcg64) -> Self {
        let mut step = Self::plain(chance);
        if let Self::Walk(ask) = &mut step {
            let scope = |chance: &mut Pcg64| {
                let top = if chance.random() {
                    pick(chance, &["", "", "eng", "ops"])
                } else {
                    pick(chance, &ROLES)
                };
                (top, if chance.random() { Lanes::ALL } else { pick(chance, &LANES) })
            };
            ask.scopes = (0..chance.random_range(1..=3)).map(|_| scope(chance)).collect();
        }
        step
    }

    pub fn leaving(chance: &mut Pcg64) -> Self {
        if chance.random_ratio(1, 6) { Self::Leave(pick(chance, &ROLES)) } else { Self::plain(chance) }
    }

    pub fn any(chance: &mut Pcg64) -> Self {
        pick(chance, &[Self::abandoning, Self::confined, Self::leaving])(chance)
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", RESOURCES[self.0.index()], self.1)
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Hold(amount) => write!(f, "is granted {amount}"),
            Self::Release => write!(f, "holds nothing"),
            Self::Weight(weight) => write!(f, "has weight {weight}"),
            Self::Lanes(Lanes::NONE) => write!(f, "is eligible for nothing"),
            Self::Lanes(lanes) => write!(f, "is in lanes {:#x}", lanes.0),
            Self::Guarantee(amount) => write!(f, "is guaranteed {amount}"),
            Self::Limit(amount) => write!(f, "is limited to {amount}"),
            Self::Attribute(key, value) => write!(f, "has the attribute {key}={value:?}"),
            Self::Submit { size, estimate, attribute } => {
                write!(f, "submits a job of {size}")?;
                if estimate != Time::NEVER {
                    write!(f, " for {} s", estimate.seconds())?;
                }
                attribute.map_or(Ok(()), |(key, value)| write!(f, " with {key}={value:?}"))
            }
            Self::Tried => write!(f, "has no untried job"),
            Self::Drain => write!(f, "has no job waiting"),
        }
    }
}

impl fmt::Display for Ask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scope = |&(top, lanes): &(Role, Lanes)| {
            let top = if top.is_empty() { "all roles" } else { top };
            if lanes == Lanes::ALL { top.into() } else { format!("{top} in lanes {:#x}", lanes.0) }
        };
        let scopes: Vec<_> = self.scopes.iter().map(scope).collect();
        write!(f, "a walk of {} with seed {}", scopes.join(" and "), self.seed)?;
        self.stop.map_or(Ok(()), |count| write!(f, ", abandoned after {count}"))
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Change(role, change) => write!(f, "role {role} {change}"),
            Self::Leave(role) => write!(f, "role {role} leaves"),
            Self::Total(amount) => write!(f, "the cluster has {amount}, or what is held if that is more"),
            Self::Wait(span) => write!(f, "{} s pass", span.seconds()),
            Self::Walk(ask) => ask.fmt(f),
        }
    }
}
