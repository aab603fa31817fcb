//! Concrete resources: what an agent has, an offer holds or a task names.

mod text;
mod value;

use std::cmp::Ordering;
use std::fmt;

use abi_stable::StableAbi;
use abi_stable::std_types::{ROption, RVec};

use crate::{Attributes, Name, Quantity};
pub use value::{Range, Ranges, Set, Value};

/// Why some resources could not be read or added up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourceError(pub(crate) String);

impl fmt::Display for ResourceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for ResourceError {}

/// Sets a resource aside for a role and its descendants.
#[repr(C)]
#[derive(StableAbi, Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reservation {
    /// Whose it is.
    pub role: Name,
    /// Whether an operation made it, and so can undo it. Otherwise it came with the agent.
    pub dynamic: bool,
    /// Further facts, such as `principal`.
    pub attributes: Attributes,
}

/// Makes reserved disk a persistent volume, which is offered and used only whole.
#[repr(C)]
#[derive(StableAbi, Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Volume {
    /// The persistence id.
    pub id: Name,
    /// Where a task finds it.
    pub path: Name,
    /// Further facts, such as `principal` and `mode`.
    pub attributes: Attributes,
}

/// One resource, written `cpus:4`, `ports(eng):[80-89]`, `cpus(eng, dynamic):2` or `disk(eng)[id:path]:100`.
#[repr(C)]
#[derive(StableAbi, Clone, PartialEq, Eq, Hash)]
pub struct Resource {
    /// Such as `cpus`.
    pub name: Name,
    /// How much, or which.
    pub value: Value,
    reservation: ROption<Reservation>,
    volume: ROption<Volume>,
}

impl Resource {
    /// An unreserved resource.
    pub fn new(name: &str, value: impl Into<Value>) -> Self {
        Self { name: name.into(), value: value.into(), reservation: ROption::RNone, volume: ROption::RNone }
    }

    /// Its reservation, if it has one.
    #[inline]
    pub fn reservation(&self) -> Option<&Reservation> {
        self.reservation.as_ref().into_option()
    }

    /// Its volume, if it is one.
    #[inline]
    pub fn volume(&self) -> Option<&Volume> {
        self.volume.as_ref().into_option()
    }

    /// The role that it is reserved for, or `*`.
    pub fn role(&self) -> &str {
        self.reservation().map_or("*", |reservation| &reservation.role)
    }

    /// The same with another reservation, or none.
    #[must_use]
    pub fn with_reservation(self, reservation: Option<Reservation>) -> Self {
        Self { reservation: reservation.into(), ..self }
    }

    /// The same as another volume, or as plain disk.
    #[must_use]
    pub fn with_volume(self, volume: Option<Volume>) -> Self {
        Self { volume: volume.into(), ..self }
    }

    fn order(&self, other: &Self) -> Ordering {
        (&self.name, self.reservation(), self.volume()).cmp(&(
            &other.name,
            other.reservation(),
            other.volume(),
        ))
    }

    fn contains(&self, part: &Self) -> bool {
        if self.volume.is_some() { self.value == part.value } else { self.value.contains(&part.value) }
    }
}

/// A list of resources in which like ones are added up, written `cpus:4;mem:1024;ports:[31000-31019]`.
///
/// A stated 0 stays in the list, because a limit of 0 is not the same as no limit.
#[repr(transparent)]
#[derive(StableAbi, Clone, Default, PartialEq, Eq, Hash)]
pub struct Resources(RVec<Resource>);

impl Resources {
    /// The most entries in one list.
    pub const MAX_ENTRIES: usize = 10_000;

    /// Adds up `resources`.
    pub fn sum(resources: impl IntoIterator<Item = Resource>) -> Result<Self, ResourceError> {
        let mut sum = Self::default();
        resources.into_iter().try_for_each(|resource| sum.add(resource))?;
        Ok(sum)
    }

    /// Each resource, by name.
    #[inline]
    pub fn iter(&self) -> std::slice::Iter<'_, Resource> {
        self.0.iter()
    }

    /// Whether there is none of anything.
    pub fn is_empty(&self) -> bool {
        self.iter().all(|resource| resource.value.is_empty())
    }

    /// The amount of a scalar resource, reserved or not.
    pub fn quantity(&self, name: &str) -> Quantity {
        let parts = self.iter().filter(|resource| resource.name == name).filter_map(|r| r.value.scalar());
        Quantity(parts.fold(0, |sum, part| part.0.saturating_add(sum)))
    }

    /// Adds one resource. Fails, changing nothing, on a bad name, a sum that is too large, or a volume named twice.
    pub fn add(&mut self, resource: Resource) -> Result<(), ResourceError> {
        text::check(&resource)?;
        let problem = match self.find(&resource) {
            Err(_) if self.0.len() >= Self::MAX_ENTRIES => "makes the list longer than 10,000 entries",
            Err(place) => {
                self.0.insert(place, resource);
                return Ok(());
            }
            Ok(_) if resource.volume.is_some() => "uses a persistence id twice",
            Ok(place) => match self.0[place].value.plus(&resource.value) {
                Some(sum) => {
                    self.0[place].value = sum;
                    return Ok(());
                }
                None if resource.value.kind() == self.0[place].value.kind() => {
                    "takes the sum above the largest quantity, 10^15"
                }
                None => "is of another kind than the other resource of that name",
            },
        };
        Err(ResourceError(format!("{resource} {problem}")))
    }

    /// Whether all of `part` is here, with the same reservation and volume.
    pub fn contains(&self, part: &Resource) -> bool {
        part.value.is_empty() || self.find(part).is_ok_and(|place| self.0[place].contains(part))
    }

    /// Takes `part` out, if all of it is here, and says whether it was.
    #[must_use]
    pub fn take(&mut self, part: &Resource) -> bool {
        let contained = self.contains(part);
        if let (true, Ok(place)) = (contained, self.find(part)) {
            self.0[place].value = self.0[place].value.minus(&part.value);
            if self.0[place].value.is_empty() {
                self.0.remove(place);
            }
        }
        contained
    }

    fn find(&self, like: &Resource) -> Result<usize, usize> {
        self.0.binary_search_by(|resource| resource.order(like))
    }
}

impl<'a> IntoIterator for &'a Resources {
    type Item = &'a Resource;
    type IntoIter = std::slice::Iter<'a, Resource>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
