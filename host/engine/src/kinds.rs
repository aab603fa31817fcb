//! The edge where resources' names become indices, and back.

use allocator_api::{Name, Quantity, Resource, Resources, RoleId};

use crate::amounts::Amounts;
use crate::bundle::{Bundle, Item};
use crate::{Engine, Error, Result};

/// The most scalar resources that an engine can meet.
pub const MAX_RESOURCE_KINDS: usize = 1024;

impl Engine {
    pub(crate) fn kind_name(&self, resource: usize) -> &Name {
        &self.context.cluster.resources[resource]
    }

    /// The index of a scalar resource, which is added if it is new.
    pub(crate) fn kind(&mut self, name: &Name) -> Result<usize> {
        let cluster = &mut self.context.cluster;
        if let Some(known) = cluster.resource(name) {
            return Ok(known.index());
        }
        if cluster.resources.len() == MAX_RESOURCE_KINDS {
            return Err(Error::Invalid(format!(
                "{name} would make more than {MAX_RESOURCE_KINDS} scalar resources"
            )));
        }
        cluster.resources.push(name.clone());
        cluster.revision += 1;
        Ok(cluster.resources.len() - 1)
    }

    /// Forgets the resources that a refused call brought.
    pub(crate) fn forget_kinds_from(&mut self, count: usize) {
        let cluster = &mut self.context.cluster;
        if cluster.resources.len() > count {
            cluster.resources = cluster.resources[..count].to_vec().into();
            cluster.revision += 1;
        }
    }

    /// Reads resources that must all be unreserved scalars. `what` names them in a refusal.
    pub(crate) fn amounts(&mut self, what: &str, resources: &Resources) -> Result<Amounts> {
        let mut amounts = Amounts::default();
        for resource in resources {
            let Some(quantity) = plain(resource) else {
                return Err(Error::Invalid(format!(
                    "{what} must be unreserved scalars, and {resource} is not"
                )));
            };
            *amounts.slot(self.kind(&resource.name)?) = quantity.0;
        }
        Ok(amounts)
    }

    /// Reads any resources. The roles of their reservations are added, and pruned again if nothing keeps them.
    pub(crate) fn bundle(&mut self, resources: &Resources) -> Result<Bundle> {
        let (mut amounts, mut sums, mut items) = (Amounts::default(), Amounts::default(), Vec::new());
        for resource in resources.iter().filter(|resource| !resource.value.is_empty()) {
            let quantity = resource.value.scalar();
            let scalar = quantity.map(|_| self.kind(&resource.name)).transpose()?;
            if let Some((index, quantity)) = scalar.zip(quantity) {
                *sums.slot(index) += quantity.0;
                self.check_size("the resources", &sums)?;
            }
            match scalar.zip(plain(resource)) {
                Some((index, quantity)) => *amounts.slot(index) = quantity.0,
                None => items.push(Item { owner: self.owner(resource)?, resource: resource.clone(), scalar }),
            }
        }
        Ok(Bundle::new(amounts, items))
    }

    fn owner(&mut self, resource: &Resource) -> Result<RoleId> {
        if resource.volume().is_some()
            && (resource.reservation().is_none() || resource.value.scalar().is_none())
        {
            return Err(Error::Invalid(format!("volume {resource} must be a reserved scalar")));
        }
        match resource.reservation() {
            Some(_) if resource.role() == "*" => {
                Err(Error::Invalid(format!("{resource} is reserved for no role")))
            }
            Some(reservation) => self.ensure_role(&reservation.role),
            None => Ok(RoleId::ROOT),
        }
    }

    /// Refuses a sum that the books cannot hold.
    pub(crate) fn check_size(&self, what: &str, sum: &Amounts) -> Result<()> {
        sum.too_large().map_or(Ok(()), |resource| {
            let name = self.kind_name(resource);
            Err(Error::Invalid(format!(
                "{what} would add up to more than the largest quantity of {name}, 10^15"
            )))
        })
    }

    pub(crate) fn resources(&self, bundle: &Bundle) -> Resources {
        let scalars =
            bundle.plain.iter().map(|(index, amount)| Resource::new(self.kind_name(index), Quantity(amount)));
        let mut resources = Resources::default();
        for resource in scalars.chain(bundle.items().iter().map(|item| item.resource.clone())) {
            // Only an agent with more entries than a list can hold could fail here, and none is let in.
            let _ = resources.add(resource);
        }
        resources
    }
}

fn plain(resource: &Resource) -> Option<Quantity> {
    resource.value.scalar().filter(|_| resource.reservation().is_none() && resource.volume().is_none())
}
