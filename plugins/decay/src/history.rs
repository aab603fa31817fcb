//! An exponential average of what a node has held.
//!
//! Holdings are constant between changes, so the average has a closed form. It does not depend on how often it is
//! read, and no usage is too small to count.

use std::time::Duration;

use allocator_api::{Cluster, Quantities, ResourceId, Time};
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    /// When the holdings last changed.
    since: Time,
    uses: Vec<Use>,
}

/// One resource as of `since`, in whole units.
#[derive(Serialize, Deserialize)]
struct Use {
    /// Ids differ from run to run, so the name is what is saved.
    resource: String,
    #[serde(skip)]
    id: Option<ResourceId>,
    held: f64,
    average: f64,
}

impl Use {
    fn id(&self, cluster: &Cluster) -> Option<ResourceId> {
        self.id.or_else(|| cluster.resource(&self.resource))
    }

    /// The average once `kept` of the old one is left.
    fn average(&self, kept: f64) -> f64 {
        self.average * kept + self.held * (1.0 - kept)
    }
}

impl History {
    pub fn is_empty(&self) -> bool {
        self.uses.is_empty()
    }

    /// How many half-lives have passed since the last change.
    pub fn half_lives(&self, half_life: Duration, now: Time) -> f64 {
        (now - self.since).seconds().max(0.0) / half_life.as_secs_f64()
    }

    fn kept(&self, half_life: Duration, now: Time) -> f64 {
        (-self.half_lives(half_life, now)).exp2()
    }

    pub fn averages(
        &self,
        half_life: Duration,
        cluster: &Cluster,
    ) -> impl Iterator<Item = (ResourceId, f64)> {
        let kept = self.kept(half_life, cluster.now);
        self.uses.iter().filter_map(move |used| Some((used.id(cluster)?, used.average(kept))))
    }

    /// Notes that `held` is held from now on.
    pub fn record(&mut self, held: &Quantities, half_life: Duration, cluster: &Cluster) {
        self.uses.iter_mut().for_each(|used| used.id = used.id(cluster));
        for (id, _) in held.iter() {
            if !self.uses.iter().any(|used| used.id == Some(id)) {
                self.uses.push(Use {
                    resource: cluster.name(id).into(),
                    id: Some(id),
                    held: 0.0,
                    average: 0.0,
                });
            }
        }
        let now_held = |used: &Use| used.id.map_or(0.0, |id| held.get(id).units());
        if self.uses.iter().any(|used| used.held != now_held(used)) {
            let kept = self.kept(half_life, cluster.now);
            for used in &mut self.uses {
                (used.average, used.held) = (used.average(kept), now_held(used));
            }
            self.since = cluster.now;
        }
    }
}
