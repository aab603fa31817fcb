//! Random settings, and random calls that are valid for the model as it stands.

use allocator_api::{Attributes, Quantity, Reservation, Resource, Resources, Time, Value};
use allot_engine::Quota;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::calls::{Call, Part, Submission};
use super::cluster::{Cluster, Holdings, Id};
use super::order::{Seat, Sorters};
use super::plugins::{SORTERS, Sorter};
use super::resources::{SCALARS, Scalars};

const AGENTS: [Id; 7] = ["a", "b", "c", "d", "e", "f", "g"];
const FRAMEWORKS: [Id; 6] = ["p", "q", "r", "s", "t", "u"];
const ROLES: [Id; 9] = ["*", "eng", "eng-2", "eng/a", "eng/a/x", "eng/b", "ops", "ops/z", "web"];
/// About how much an agent has of each scalar.
const TYPICAL: [i64; 5] = [4, 64, 8, 2, 2];
/// After 20 half-lives `decay` may forget a node that has left, at a time of its own choosing.
const LAST_TIME: Time = Time(19_000);

/// Makes one kind of call, if there is anything to make it on.
type Maker = fn(&mut Generator, &Cluster, &Sorters) -> Option<Call>;

/// Kinds of call, each with its weight.
pub type Mix = &'static [(u32, Maker)];

/// What a run starts with: each kind is made this many times.
pub const OPENING: Mix = &[
    (4, |g, cluster, _| g.add_agent(cluster)),
    (4, |g, cluster, _| g.add_framework(cluster)),
    (4, |g, cluster, _| g.set_quota(cluster)),
];

pub const CLUSTER: Mix = &[
    (2, |g, cluster, _| g.add_agent(cluster)),
    (1, |g, cluster, _| Some(Call::RemoveAgent { agent: g.agent(cluster)? })),
    (4, |_, cluster, _| {
        Some(Call::ActivateAgent { agent: cluster.agents.iter().find(|agent| !agent.active)?.name })
    }),
    (2, |g, cluster, _| Some(Call::DeactivateAgent { agent: g.agent(cluster)? })),
    (3, |g, cluster, _| g.reserve(cluster)),
    (5, |g, cluster, _| g.unreserve(cluster)),
    (2, |g, cluster, _| g.add_framework(cluster)),
    (1, |g, cluster, _| Some(Call::RemoveFramework { framework: g.member(cluster)?.1 })),
    (1, |g, _, _| Some(Call::SetWeight { role: g.role(), weight: g.pick(&[None, Some(0.5), Some(3.0)]) })),
    (3, |g, cluster, _| g.set_quota(cluster)),
    (1, |g, _, _| Some(Call::SetAttributes { role: g.role(), attributes: g.priority() })),
    (1, |g, _, sorters| g.set_sorter(sorters)),
];

pub const CLOCK: Mix = &[(5, |g, cluster, _| {
    let seconds = g.pick(&[1, 1, 2]);
    (cluster.now + Time(seconds * 1000) <= LAST_TIME).then_some(Call::Advance { seconds })
})];

pub const OFFERS: Mix = &[
    (5, |g, cluster, _| g.part_of(&cluster.offers).map(Call::Accept)),
    (3, |g, cluster, _| g.part_of(&cluster.accepted).map(Call::Release)),
    (10, |g, cluster, _| {
        Some(Call::Decline { part: g.part_of(&cluster.offers)?, refuse_seconds: g.refusal() })
    }),
    (3, |g, _, _| Some(Call::DeclineAll { refuse_seconds: g.refusal() })),
    (2, |g, cluster, _| g.some_roles(cluster).map(|(framework, role)| Call::Suppress { framework, role })),
    (3, |g, cluster, _| g.some_roles(cluster).map(|(framework, role)| Call::Revive { framework, role })),
];

pub const JOBS: Mix = &[
    (20, |g, cluster, _| g.submit(cluster, 1)),
    (20, |g, cluster, _| g.submit(cluster, 5)),
    (4, |g, cluster, _| Some(Call::Finish { job: cluster.jobs.choose(&mut g.rng)?.id })),
    (12, |g, cluster, _| {
        let running = cluster.jobs.iter().filter(|job| !job.parts().is_empty());
        Some(Call::Finish { job: running.choose(&mut g.rng)?.id })
    }),
];

pub struct Generator {
    pub rng: Pcg64Mcg,
    roles: Vec<Id>,
    /// How often agents come with a reservation.
    reserving: f64,
    /// How often a quota has guarantees, and how often limits.
    terms: [f64; 2],
}

impl Generator {
    /// Each seed has habits of its own, since a call that makes the engine look at everything hides its shortcuts.
    pub fn new(seed: u64) -> Self {
        let mut g =
            Self { rng: Pcg64Mcg::seed_from_u64(seed), roles: Vec::new(), reserving: 0.0, terms: [0.0; 2] };
        let roles = g.rng.random_range(2..=ROLES.len());
        g.roles = ROLES.sample(&mut g.rng, roles).copied().collect();
        g.reserving = g.pick(&[0.0, 0.0, 0.3, 0.8]);
        g.terms = g.pick(&[[0.0, 0.0], [0.0, 0.8], [0.8, 0.0], [0.9, 0.2], [0.6, 0.6], [0.6, 0.6]]);
        g
    }

    /// The kinds of call for one run. Some are left out, and some are made more common.
    pub fn habits(&mut self, mixes: &[Mix]) -> Vec<(u32, Maker)> {
        mixes
            .concat()
            .into_iter()
            .map(|(weight, make)| (weight * self.pick(&[0, 1, 1, 1, 2]), make))
            .collect()
    }

    pub fn config(&mut self, agent_order: &str, blocked: &[&str]) -> String {
        let minimums = self.pick(&[r#"["cpus:0.01", "mem:32"]"#, r#"["cpus:2;mem:16", "gpus:1"]"#, "[]"]);
        let idle = self.pick(&["hold", "lend", "reclaim", "reclaim"]);
        let blocked = self.pick(blocked);
        let fit = self.pick(&["pack", "spread", "first"]);
        let depth = self.pick(&["", "", "backfill_depth = 2\n", "backfill_depth = 4\n"]);
        format!(
            "[allocator]\nagent_order = {agent_order:?}\nmin_allocatable = {minimums}\nidle_guarantees = {idle:?}\n\
             [placement]\nblocked = {blocked:?}\nfit = {fit:?}\n{depth}"
        )
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.rng).unwrap().clone()
    }

    fn role(&mut self) -> Id {
        self.roles.choose(&mut self.rng).unwrap()
    }

    fn owner(&mut self) -> Id {
        Some(self.role()).filter(|&role| role != "*").unwrap_or("eng")
    }

    fn agent(&mut self, cluster: &Cluster) -> Option<Id> {
        cluster.agents.choose(&mut self.rng).map(|agent| agent.name)
    }

    fn member(&mut self, cluster: &Cluster) -> Option<(Id, Id)> {
        cluster.members.choose(&mut self.rng).map(|member| (member.role, member.framework))
    }

    /// A framework, and one of its roles or all.
    fn some_roles(&mut self, cluster: &Cluster) -> Option<(Id, Option<Id>)> {
        self.member(cluster).map(|(role, framework)| (framework, self.pick(&[None, Some(role)])))
    }

    fn refusal(&mut self) -> i64 {
        self.pick(&[0, 0, 1, 3, 100])
    }

    fn priority(&mut self) -> Attributes {
        self.pick(&[None, Some("1"), Some("2")]).map(|level| ("priority", level)).into_iter().collect()
    }

    /// Mostly cpus, often memory and seldom the rest, each in one of these quarters of a typical agent.
    fn scalars(&mut self, quarters: &[i64]) -> Resources {
        let mut resources = Resources::default();
        for ((name, typical), chance) in SCALARS.into_iter().zip(TYPICAL).zip([0.9, 0.4, 0.1, 0.1, 0.05]) {
            if self.rng.random_bool(chance) {
                resources.add(Resource::new(name, Quantity(typical * 250 * self.pick(quarters)))).unwrap();
            }
        }
        resources
    }

    /// Some of `whole`, with scalars in quarters of a unit. A volume is never split.
    fn part(&mut self, whole: &Resources) -> Resources {
        let mut part = Resources::default();
        for mut resource in whole.iter().cloned() {
            if let (Value::Scalar(quantity), None) = (&resource.value, resource.volume()) {
                resource.value = Quantity(quantity.0 / self.pick(&[1, 2, 4]) / 250 * 250).into();
            }
            if !resource.value.is_empty() && self.rng.random_bool(0.7) {
                part.add(resource).unwrap();
            }
        }
        part
    }

    fn part_of(&mut self, holdings: &Holdings) -> Option<Part> {
        let (&at, whole) = holdings.iter().choose(&mut self.rng)?;
        let resources = if self.rng.random() { whole.resources() } else { self.part(&whole.resources()) };
        (!resources.is_empty()).then_some(Part { at, resources })
    }

    fn add_agent(&mut self, cluster: &Cluster) -> Option<Call> {
        let unused = AGENTS.into_iter().filter(|&name| cluster.agents.iter().all(|agent| agent.name != name));
        let agent = unused.choose(&mut self.rng)?;
        let mut text = [
            self.pick(&["cpus:4;mem:64", "cpus:4;mem:64", "cpus:8;mem:64", "cpus:2;mem:128", "mem:16", ""]),
            self.pick(&["", "disk:8", "disk:8;gpus:2", "gpus:1;tapes:2"]),
            self.pick(&["", "ports:[1-9]", "ports:[1-3,7-9];slots:{x,y}"]),
        ]
        .join(";");
        for kinds in
            [["cpus(R):2", "cpus(R):4;mem(R):32"], ["mem(R):64;ports(R):[20-29]", "disk(R)[v:data]:4"]]
        {
            if self.rng.random_bool(self.reserving) {
                text = format!("{text};{}", self.pick(&kinds).replace('R', self.owner()));
            }
        }
        let attributes = [("zone", self.pick(&["east", "west"]))].into_iter().collect();
        Some(Call::AddAgent { agent, resources: text.parse().unwrap(), attributes })
    }

    /// Some of what an agent has free, of the resources that pass `test`.
    fn free_part(&mut self, cluster: &Cluster, test: fn(&Resource) -> bool) -> Option<(Id, Resources)> {
        let free =
            |agent| Resources::sum(cluster.free(agent).resources().iter().filter(|r| test(r)).cloned());
        let agents = cluster.agents.iter().map(|agent| (agent.name, free(agent).unwrap()));
        let (agent, free) = agents.filter(|(_, free)| !free.is_empty()).choose(&mut self.rng)?;
        Some((agent, self.part(&free))).filter(|(_, part)| !part.is_empty())
    }

    fn reserve(&mut self, cluster: &Cluster) -> Option<Call> {
        let (agent, part) = self.free_part(cluster, |resource| resource.reservation().is_none())?;
        let role = self.owner();
        let allowed = self.reserving > 0.0 && cluster.headroom(role).contains(Scalars::of(&part));
        let reservation = Reservation { role: role.into(), dynamic: true, ..Reservation::default() };
        let reserved =
            part.iter().map(|resource| resource.clone().with_reservation(Some(reservation.clone())));
        allowed.then(|| Call::Reserve { agent, resources: Resources::sum(reserved).unwrap() })
    }

    fn unreserve(&mut self, cluster: &Cluster) -> Option<Call> {
        let (agent, resources) = self.free_part(cluster, |r| r.reservation().is_some_and(|r| r.dynamic))?;
        Some(Call::Unreserve { agent, resources })
    }

    fn add_framework(&mut self, cluster: &Cluster) -> Option<Call> {
        let unused = |name: &Id| cluster.members.iter().all(|member| member.framework != *name);
        let framework = FRAMEWORKS.into_iter().filter(unused).choose(&mut self.rng)?;
        let count = self.pick(&[1, 1, 2]);
        let roles = self.roles.sample(&mut self.rng, count).copied().collect();
        Some(Call::AddFramework { framework, roles, attributes: self.priority() })
    }

    fn set_quota(&mut self, cluster: &Cluster) -> Option<Call> {
        let [guarantees, limits] = [(self.terms[0], [1, 2, 4, 6, 10]), (self.terms[1], [0, 3, 6, 10, 14])]
            .map(
                |(chance, quarters)| {
                    if self.rng.random_bool(chance) { self.scalars(&quarters) } else { Resources::default() }
                },
            );
        let (role, mut after) = (self.owner(), cluster.clone());
        after.set_quota(role, Quota { guarantees: guarantees.clone(), limits: limits.clone() });
        after.quotas_nest().then_some(Call::SetQuota { role, guarantees, limits })
    }

    /// A sorter of the same name would inherit the memory of the last, which the model does not follow.
    fn set_sorter(&mut self, sorters: &Sorters) -> Option<Call> {
        let sorter = self.pick(&SORTERS);
        let differs =
            |seat: &Seat| -> Option<Sorter> { (seat.name() != sorter.name).then(|| sorter.clone()) };
        Some(match self.rng.random() {
            true => {
                Call::SetSorter { role_sorter: Some(differs(&sorters.of_roles)?), framework_sorter: None }
            }
            false => Call::SetSorter {
                role_sorter: None,
                framework_sorter: Some(differs(&sorters.of_frameworks)?),
            },
        })
    }

    fn submit(&mut self, cluster: &Cluster, most_tasks: u32) -> Option<Call> {
        let (role, framework) = self.member(cluster)?;
        let resources = self.scalars(&[1, 1, 2, 3, 4]);
        let requires = self.pick(&[None, None, None, Some(("zone", "east"))]).into_iter().collect();
        (!resources.is_empty() && cluster.jobs.len() < 24).then(|| {
            Call::Submit(Submission {
                job: cluster.arrivals + 1,
                role,
                framework,
                resources,
                count: self.rng.random_range(1..=most_tasks),
                estimate: self.pick(&[Some(0), Some(1), Some(2), Some(3), Some(5), Some(9), Some(30), None]),
                requires,
                attributes: self.priority(),
            })
        })
    }
}
