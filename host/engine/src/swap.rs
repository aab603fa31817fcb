//! Changes plugins under running books. A swap that fails leaves the old plugin at work.

use std::sync::Arc;

use allocator_api::abi::{SorterObject, ValidatorObject};

use crate::offers::Validator;
use crate::ranking::Source;
use crate::{Engine, Factory, Result, Seat};

impl Engine {
    /// Replaces the role sorter. No allocation moves, and a plugin of the same name keeps its memory.
    pub fn set_role_sorter(&mut self, sorter: Factory<SorterObject>) -> Result<()> {
        let source = self.source(Seat::RoleSorter, sorter)?;
        let instance = self.role_order.prepare(&mut self.context, &source)?;
        self.role_order.install(source.clone(), instance);
        self.role_sorter = source;
        self.note_needs();
        Ok(())
    }

    /// Replaces every role's framework sorter, in the same way.
    pub fn set_framework_sorter(&mut self, sorter: Factory<SorterObject>) -> Result<()> {
        let source = self.source(Seat::FrameworkSorter, sorter)?;
        let mut teams: Vec<_> = self.roles.iter_mut().filter_map(|(_, role)| role.team.as_mut()).collect();
        let instances: Result<Vec<_>, _> =
            teams.iter_mut().map(|team| team.prepare(&mut self.context, &source)).collect();
        teams.into_iter().zip(instances?).for_each(|(team, instance)| team.install(source.clone(), instance));
        self.framework_sorters = source;
        self.note_needs();
        Ok(())
    }

    /// Replaces the chain of validators.
    pub fn set_validators(&mut self, validators: Vec<Factory<ValidatorObject>>) -> Result<()> {
        self.validators = validators.into_iter().map(Validator::new).collect::<Result<_, _>>()?;
        Ok(())
    }

    /// Whether the seed can change which jobs start when. Placement leaves nothing to chance but the sorters' draws.
    pub fn sorters_draw_on_seed(&self) -> bool {
        self.role_sorter.needs.seed || self.framework_sorters.needs.seed
    }

    /// Also makes sure that the facts which the sorter needs are there before it starts.
    fn source(&mut self, seat: Seat, sorter: Factory<SorterObject>) -> Result<Arc<Source>> {
        let source = Source::new(seat, sorter, self.role_sorter.fallback.clone())?;
        if source.needs.demand {
            self.tell_demand();
        }
        Ok(source)
    }

    pub(crate) fn note_needs(&mut self) {
        let needs = [self.role_sorter.needs, self.framework_sorters.needs];
        self.jobs.order_is_steady = needs.iter().all(|needs| !needs.demand && !needs.seed);
        if needs.iter().any(|needs| needs.demand) {
            self.tell_demand();
        }
    }
}
