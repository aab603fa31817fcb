//! A plugin of each kind, straight on the boundary. None of them panics, so they need no guard.

use std::collections::BTreeMap;

use abi_stable::library::{CheckTypeLayout, LibHeader, RootModuleResult};
use abi_stable::prefix_type::{PrefixRefTrait, PrefixTypeTrait};
use abi_stable::sabi_trait::TD_Opaque;

use super::*;

/// Puts the last name first.
struct Backwards(Vec<NodeId>);

fn is_under(facts: &Facts<'_>, node: usize, top: NodeId) -> bool {
    node == top.0 as usize || node != 0 && is_under(facts, facts.nodes[node].parent.0 as usize, top)
}

impl SorterAbi for Backwards {
    fn needs(&mut self) -> Outcome<Needs> {
        ROk(Needs { demand: false, seed: false, history: false })
    }

    fn join(&mut self, _: &Facts<'_>, _: NodeId) -> Outcome<()> {
        ROk(())
    }

    fn leave(&mut self, _: &Facts<'_>, _: NodeId) -> Outcome<()> {
        ROk(())
    }

    fn update(&mut self, _: &Facts<'_>, _: RSlice<'_, NodeId>) -> Outcome<()> {
        ROk(())
    }

    fn begin(&mut self, facts: &Facts<'_>, walk: &Walk<'_>) -> Outcome<()> {
        let admits = |scope: &Scope, node: usize| {
            scope.lanes.0 & facts.nodes[node].lanes.0 != 0 && is_under(facts, node, scope.node)
        };
        let eligible =
            (1..facts.nodes.len()).filter(|&node| walk.scopes.iter().any(|scope| admits(scope, node)));
        self.0 = eligible.map(|node| NodeId(node as u32)).collect();
        self.0.sort_by_key(|node| facts.nodes[node.0 as usize].name.0.clone());
        ROk(())
    }

    fn next(&mut self, _: &Facts<'_>) -> Outcome<ROption<NodeId>> {
        ROk(self.0.pop().into())
    }

    fn explain(&mut self, _: &Facts<'_>, _: NodeId) -> Outcome<RString> {
        ROk("by name".into())
    }

    fn gauges(&mut self, facts: &Facts<'_>) -> Outcome<RVec<Gauge>> {
        let value = facts.cluster.total.0.first().map_or(0.0, |cpus| cpus.0 as f64);
        ROk(vec![Gauge { name: Name("millicpus".into()), node: NodeId(0), value }].into())
    }

    fn save(&mut self, _: &Facts<'_>) -> Outcome<RVec<u8>> {
        ROk(RVec::new())
    }

    fn restore(&mut self, _: RSlice<'_, u8>) -> Outcome<RResult<(), RString>> {
        ROk(ROk(()))
    }
}

/// Keeps every role at the top, so that a role's totals are its own.
#[derive(Default)]
struct Flat(BTreeMap<u32, (Vec<Usage>, Vec<RString>)>);

impl TrackerAbi for Flat {
    fn parent(&mut self, _: RStr<'_>) -> Outcome<ROption<RString>> {
        ROk(RNone)
    }

    fn add_role(&mut self, _: RoleId, _: RStr<'_>, _: RoleId) -> Outcome<()> {
        ROk(())
    }

    fn remove_role(&mut self, role: RoleId) -> Outcome<()> {
        self.0.remove(&role.0);
        ROk(())
    }

    fn add_framework(&mut self, role: RoleId, framework: &Party) -> Outcome<()> {
        let frameworks = &mut self.0.entry(role.0).or_default().1;
        frameworks.push(framework.name.0.clone());
        frameworks.sort();
        ROk(())
    }

    fn remove_framework(&mut self, role: RoleId, framework: RStr<'_>) -> Outcome<()> {
        self.0.entry(role.0).or_default().1.retain(|name| name.as_rstr() != framework);
        ROk(())
    }

    fn set_usage(&mut self, role: RoleId, own: RSlice<'_, Usage>) -> Outcome<()> {
        self.0.entry(role.0).or_default().0 = own.to_vec();
        ROk(())
    }

    fn report(&mut self, role: RoleId) -> Outcome<RoleReport> {
        let (usage, frameworks) = self.0.entry(role.0).or_default();
        let usage = || List(usage.clone().into());
        let names = || List(frameworks.iter().cloned().map(Name).collect());
        ROk(RoleReport { own: usage(), total: usage(), frameworks: names(), total_frameworks: names() })
    }
}

/// Refuses jobs and launches of more than so many tasks.
struct FewTasks(usize);

impl FewTasks {
    fn judge(&self, asker: &Asker<'_>, tasks: usize) -> RResult<(), RString> {
        if tasks > self.0 {
            RErr(format!("{} asks for {tasks} tasks", asker.role.name.0).into())
        } else {
            ROk(())
        }
    }
}

impl ValidatorAbi for FewTasks {
    fn check_job(&mut self, asker: &Asker<'_>, job: &Job) -> Outcome<RResult<(), RString>> {
        ROk(self.judge(asker, job.count as usize))
    }

    fn check_operation(
        &mut self,
        asker: &Asker<'_>,
        request: &Request<'_>,
    ) -> Outcome<RResult<RVec<Conversion>, RString>> {
        let tasks = if let Operation::Launch(tasks) = request.operation { tasks.0.len() } else { 0 };
        ROk(self.judge(asker, tasks).map(|()| RVec::new()))
    }
}

extern "C" fn sorter(setup: &Setup) -> Outcome<SorterObject> {
    setup.log.0.write(4, "hello from 1.0".into(), RSlice::EMPTY);
    ROk(SorterObject::from_value(Backwards(Vec::new()), TD_Opaque))
}

extern "C" fn tracker(_: &Setup) -> Outcome<TrackerObject> {
    ROk(TrackerObject::from_value(Flat::default(), TD_Opaque))
}

extern "C" fn validator(setup: &Setup) -> Outcome<ValidatorObject> {
    let options: serde_json::Value = serde_json::from_str(&setup.options).unwrap_or_default();
    ROk(ValidatorObject::from_value(FewTasks(options["most"].as_u64().unwrap_or(1) as usize), TD_Opaque))
}

extern "C" fn plugins() -> RVec<Descriptor> {
    let text = |text: &str| Name(text.into());
    let describe = |name, options: &[&str], constructor| Descriptor {
        name: text(name),
        about: text(""),
        version: text("1.0.0"),
        options: List(options.iter().map(|name| OptionInfo { name: text(name), about: text("") }).collect()),
        constructor,
    };
    RVec::from(vec![
        describe("backwards", &[], Constructor::Sorter(sorter)),
        describe("flat", &[], Constructor::RoleTracker(tracker)),
        describe("few-tasks", &["most"], Constructor::Validator(validator)),
    ])
}

extern "C" fn root_module() -> RootModuleResult {
    // SAFETY: this only erases the type, which the host restores after checking the layout.
    ROk(unsafe { Library { plugins }.leak_into_prefix().to_prefix_ref().cast() })
}

// SAFETY: `root_module` returns an erased `LibraryRef`.
#[unsafe(no_mangle)]
static ALLOT_PLUGINS: LibHeader =
    unsafe { LibHeader::from_constructor::<LibraryRef>(root_module, CheckTypeLayout::Yes) };
