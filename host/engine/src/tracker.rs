//! Keeps the role tracker told, and rebuilds one that fails.

use allocator_api::abi::{Outcome, TrackerObject};
use allocator_api::{Quantity, RoleId, RoleReport, Usage};

use crate::answers::check_report;
use crate::context::{Context, answer};
use crate::roles::Role;
use crate::{Engine, Factory, Fault, Seat};

pub struct Tracker {
    pub factory: Factory<TrackerObject>,
    /// None after a fault, until an answer is next needed.
    instance: Option<TrackerObject>,
}

impl Tracker {
    pub fn new(factory: Factory<TrackerObject>) -> Result<Self, Fault> {
        let fault = |message| Fault { seat: Seat::RoleTracker, plugin: factory.name().into(), message };
        Ok(Self { instance: Some(factory.build().map_err(fault)?), factory })
    }

    #[inline]
    pub fn tell(&mut self, context: &mut Context, call: impl FnOnce(&mut TrackerObject) -> Outcome<()>) {
        if let Some(Err(message)) = self.instance.as_mut().map(call).map(answer) {
            self.fail(context, message);
        }
    }

    #[cold]
    pub fn fail(&mut self, context: &mut Context, message: String) -> Fault {
        self.instance = None;
        context.record(Seat::RoleTracker, self.factory.name(), message)
    }
}

#[inline]
pub fn set_usage(tracker: &mut TrackerObject, id: RoleId, role: &Role) -> Outcome<()> {
    let Role { allocated, offered, reserved, .. } = role;
    let usage = |resource| Usage {
        allocated: Quantity(allocated.get(resource)),
        offered: Quantity(offered.get(resource)),
        reserved: Quantity(reserved.get(resource)),
    };
    let width = allocated.width().max(offered.width()).max(reserved.width());
    match width {
        ..=4 => tracker.set_usage(id, std::array::from_fn::<_, 4, _>(usage).as_slice().into()),
        _ => tracker.set_usage(id, Vec::from_iter((0..width).map(usage)).as_slice().into()),
    }
}

impl Engine {
    pub(crate) fn tracked_parent(&mut self, role: &str) -> Result<Option<String>, Fault> {
        self.ask_tracker(|tracker| tracker.parent(role.into()))
            .map(|parent| parent.into_option().map(String::from))
    }

    pub(crate) fn tracked_report(&mut self, role: RoleId) -> Result<RoleReport, Fault> {
        let report = self.ask_tracker(|tracker| tracker.report(role))?;
        check_report(&report, |name| self.framework_ids.contains_key(name))
            .map_err(|message| self.tracker.fail(&mut self.context, message))?;
        Ok(report)
    }

    fn ask_tracker<T>(&mut self, call: impl FnOnce(&mut TrackerObject) -> Outcome<T>) -> Result<T, Fault> {
        let tracker = self.tracker.instance.take().map_or_else(|| self.rebuild_tracker(), Ok);
        let result = tracker.and_then(|tracker| answer(call(self.tracker.instance.insert(tracker))));
        result.map_err(|message| self.tracker.fail(&mut self.context, message))
    }

    fn rebuild_tracker(&self) -> Result<TrackerObject, String> {
        let mut tracker = self.tracker.factory.build()?;
        for id in self.subtree(RoleId::ROOT).into_iter().skip(1) {
            let role = &self.roles[id];
            answer(tracker.add_role(id, role.party.name.as_str().into(), role.parent))?;
            answer(set_usage(&mut tracker, id, role))?;
            for member in role.members() {
                answer(tracker.add_framework(id, &self.frameworks[self.members[member].framework].party))?;
            }
        }
        Ok(tracker)
    }
}
