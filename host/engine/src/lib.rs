//! The books, quota, the offer cycle and job placement.
//!
//! The engine has no clock, file, socket or thread: the same calls give the same answers. A call that is refused
//! changes nothing, and no plugin can make an agent hand out what it does not have.

mod agents;
mod amounts;
mod answers;
mod bundle;
mod charges;
mod context;
mod error;
mod frameworks;
mod jobs;
mod kinds;
mod lanes;
mod ledger;
mod metrics;
mod names;
mod offers;
mod policy;
mod quota;
mod ranking;
mod roles;
mod settings;
mod status;
mod stock;
mod swap;
mod table;
mod tracker;

use std::collections::BTreeSet;
use std::sync::Arc;

use allocator_api::{Name, RoleId, Time};
use foldhash::HashMap;

pub use error::{Error, Result};
pub use jobs::{
    Arrival, Cause, JobEvent, JobId, MAX_SHAPES, MAX_TASKS, Matcher, Placed, Ranked, Standing, Why,
};
pub use kinds::MAX_RESOURCE_KINDS;
pub use metrics::Metric;
pub use names::{MAX_NAME_BYTES, MAX_ROLE_DEPTH, check_length, check_role};
pub use offers::At;
pub use policy::{Factory, Fault, Policy, Seat};
pub use ranking::ShadowStatus;
pub use settings::{AgentOrder, Blocked, Fit, IdleGuarantees, Quota, Settings};
pub use status::{AgentStatus, Held, QuotaStatus, RoleStatus, Scalars};
pub use swap::{Memories, Swap};
pub use table::MemberId;

use amounts::Amounts;
use bundle::Bundle;
use context::Context;
use frameworks::{Framework, Member};
use jobs::Jobs;
use lanes::MAX_MINIMUMS;
use metrics::CycleTimes;
use offers::{Agenda, Cycle, Holding, Validator};
use ranking::{Ranking, Source};
use roles::Role;
use stock::Stock;
use table::{AgentId, FrameworkId, HoldingId, Table};
use tracker::Tracker;

/// One cluster's allocator.
pub struct Engine {
    settings: Settings,
    /// `min_allocatable`; a single empty entry if there is none.
    minimums: Vec<Amounts>,

    context: Context,
    role_sorter: Arc<Source>,
    framework_sorters: Arc<Source>,
    role_order: Ranking<RoleId>,
    tracker: Tracker,
    validators: Vec<Validator>,

    stock: Stock,
    agent_ids: HashMap<Name, AgentId>,
    agents_added: u64,
    /// Agents mostly come in runs with the same ports, which are then kept once.
    last_added: Bundle,
    /// The scalars of all agents, reserved or not.
    total: Amounts,
    /// The total that sorters are told of each resource that is kept out of shares.
    hidden: Amounts,
    /// Above 0 for each resource that an agent has ever had.
    stocked: Amounts,
    /// No offer, and no entry of `min_allocatable`, has more than this.
    largest: Amounts,

    roles: Table<RoleId, Role>,
    role_ids: HashMap<Name, RoleId>,
    /// The roles that this call has changed.
    touched: Vec<RoleId>,
    /// The subtrees whose lanes may be too narrow.
    narrowed: Vec<RoleId>,

    frameworks: Table<FrameworkId, Framework>,
    framework_ids: HashMap<Name, FrameworkId>,
    members: Table<MemberId, Member>,

    holdings: Table<HoldingId, Holding>,
    /// When filters end.
    expiries: BTreeSet<(Time, HoldingId)>,
    agenda: Agenda,
    cycle: Cycle,
    cycle_times: CycleTimes,
    jobs: Jobs,
    /// How many offers have been made and jobs started or adopted.
    grants: u64,
}

impl Engine {
    /// An engine with no agents, at [`Time::ZERO`].
    pub fn new(settings: Settings, policy: Policy) -> Result<Self> {
        let role_sorter = Source::new(Seat::RoleSorter, policy.role_sorter, policy.fallback_sorter.clone())?;
        let mut engine = Self {
            context: Context::new(settings.seed),
            settings,
            minimums: Vec::new(),
            framework_sorters: Source::new(
                Seat::FrameworkSorter,
                policy.framework_sorter,
                policy.fallback_sorter,
            )?,
            role_order: Ranking::new(role_sorter.clone()),
            role_sorter,
            tracker: Tracker::new(policy.role_tracker)?,
            validators: Vec::new(),
            stock: Stock::default(),
            agent_ids: HashMap::default(),
            agents_added: 0,
            last_added: Bundle::default(),
            total: Amounts::default(),
            hidden: Amounts::default(),
            stocked: Amounts::default(),
            largest: Amounts::default(),
            roles: Table::default(),
            role_ids: HashMap::default(),
            touched: Vec::new(),
            narrowed: Vec::new(),
            frameworks: Table::default(),
            framework_ids: HashMap::default(),
            members: Table::default(),
            holdings: Table::default(),
            expiries: BTreeSet::new(),
            agenda: Agenda::default(),
            cycle: Cycle::default(),
            cycle_times: CycleTimes::default(),
            jobs: Jobs::default(),
            grants: 0,
        };
        engine.roles.insert(Role::default());
        engine.stock.classes.fit = engine.settings.fit;
        engine.read_minimums()?;
        engine.validators = policy.validators.into_iter().map(Validator::new).collect::<Result<_, _>>()?;
        engine.note_needs();
        Ok(engine)
    }

    /// What it was built with.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The time.
    #[inline]
    pub fn now(&self) -> Time {
        self.context.cluster.now
    }

    /// Moves the clock, never back.
    #[inline]
    pub fn advance_to(&mut self, now: Time) {
        self.context.cluster.now = now.max(self.now());
        self.expire_filters();
    }

    /// The plugin faults since the last call. The engine has already gone on without those instances.
    #[inline]
    pub fn take_faults(&mut self) -> Vec<Fault> {
        std::mem::take(&mut self.context.faults)
    }

    /// Runs a call that may bring new roles or resources before it is refused.
    #[inline]
    fn call<T>(&mut self, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let kinds = self.context.cluster.resources.len();
        let result = body(self);
        if result.is_err() {
            self.forget_kinds_from(kinds);
        }
        self.settle();
        result
    }

    fn read_minimums(&mut self) -> Result<()> {
        let mut entries = self.settings.min_allocatable.clone();
        if entries.len() > MAX_MINIMUMS {
            return Err(Error::Invalid(format!("min_allocatable has more than {MAX_MINIMUMS} entries")));
        }
        entries.resize_with(entries.len().max(1), Default::default);
        self.minimums =
            entries.iter().map(|entry| self.amounts("min_allocatable", entry)).collect::<Result<_>>()?;
        self.largest = self.minimums.iter().fold(Amounts::default(), |most, minimum| most.max(minimum));
        Ok(())
    }
}
