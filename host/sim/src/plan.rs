//! Which arms a comparison has, and all that each needs in order to run.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use allocator_api::Time;
use allot_config::{Config, PluginChoice};
use allot_engine::Blocked;
use allot_loader::{Catalog, Kind};
use allot_workload::{Template, Workload};
use slog::Logger;

use crate::{Cluster, Error};

/// What the command line says. It wins over the config, in every arm.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// Role sorters, each of which makes an arm.
    pub sorters: Vec<String>,
    /// The log.
    pub workload: Option<PathBuf>,
    /// How to build a job's role.
    pub role: Option<Template>,
    /// What a job that lacks room does to those behind it.
    pub blocked: Option<Blocked>,
}

/// One policy on one cluster, with its jobs.
pub struct Arm {
    /// Unique in its plan.
    pub name: String,
    /// Its settings, with agents even where the file gave none.
    pub config: Config,
    /// What those agents amount to.
    pub cluster: Cluster,
    /// Shared by the arms that read the same log in the same way.
    pub workload: Arc<Workload>,
    /// Jobs submitted earlier are the warm-up: simulated, but left out of the figures.
    pub measured_from: Time,
    pub(crate) catalog: Arc<Catalog>,
}

/// A comparison that is ready to run.
pub struct Plan {
    /// The baseline, then the others. Never empty.
    pub arms: Vec<Arm>,
    /// What was assumed or overridden, for whoever reads the results.
    pub notes: Vec<String>,
}

impl Plan {
    /// Makes an arm of each sorter in `overrides` and each variant in `config`; with neither, of each stock sorter.
    pub fn new(mut config: Config, overrides: &Overrides, log: &Logger) -> Result<Self, Error> {
        let variants = std::mem::take(&mut config.variants);
        let mut plan = Self { arms: Vec::new(), notes: overrides.conflicts(&variants) };
        let catalog = Arc::new(config.catalog(log)?);
        // A slip in a setting that every arm overrides is still a slip.
        config.policy(&catalog)?;
        let sorters = match &overrides.sorters[..] {
            [] if variants.is_empty() => stock_sorters(&config.role_sorter.name, log)?,
            named => named.to_vec(),
        };
        for name in sorters {
            let mut config = config.clone();
            if config.role_sorter.name != name {
                config.role_sorter = PluginChoice::named(&name);
            }
            plan.add(name, overrides.apply(config), catalog.clone())?;
        }
        for (name, variant) in variants {
            let same_plugins = variant.plugin_path == config.plugin_path;
            let catalog = if same_plugins { catalog.clone() } else { Arc::new(variant.catalog(log)?) };
            plan.add(name, overrides.apply(variant), catalog)?;
        }
        Ok(plan)
    }

    /// How many jobs all the arms have together.
    pub fn jobs(&self) -> u64 {
        self.arms.iter().map(|arm| arm.workload.jobs.len() as u64).sum()
    }

    fn add(&mut self, wanted: String, mut config: Config, catalog: Arc<Catalog>) -> Result<(), Error> {
        config.policy(&catalog)?;
        let workload = match self.arms.iter().find(|arm| arm.config.workload == config.workload) {
            Some(arm) => arm.workload.clone(),
            None => Arc::new(config.workload.read()?),
        };
        let (cluster, notes) = Cluster::provide(&mut config.agents, &workload)?;
        for note in notes.into_iter().chain(absent_roles(&config, &workload)) {
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
        let (mut name, mut uses) = (wanted.clone(), 1);
        while self.arms.iter().any(|arm| arm.name == name) {
            uses += 1;
            name = format!("{wanted}-{uses}");
        }
        self.arms.push(Arm { name, config, cluster, workload, measured_from: Time::ZERO, catalog });
        Ok(())
    }
}

impl Overrides {
    fn apply(&self, mut config: Config) -> Config {
        config.workload.path = self.workload.clone().or(config.workload.path);
        config.workload.role = self.role.clone().or(config.workload.role);
        config.settings.blocked = self.blocked.unwrap_or(config.settings.blocked);
        config
    }

    /// A note for each flag that wipes out a difference between variants.
    fn conflicts(&self, variants: &[(String, Config)]) -> Vec<String> {
        let differ =
            |same: fn(&Config, &Config) -> bool| variants.windows(2).any(|v| !same(&v[0].1, &v[1].1));
        let flags = [
            ("--workload", self.workload.is_some() && differ(|a, b| a.workload.path == b.workload.path)),
            ("--role", self.role.is_some() && differ(|a, b| a.workload.role == b.workload.role)),
            ("--blocked", self.blocked.is_some() && differ(|a, b| a.settings.blocked == b.settings.blocked)),
        ];
        let conflicts = flags.into_iter().filter(|&(_, conflicts)| conflicts);
        conflicts
            .map(|(flag, _)| format!("{flag} overrides a setting in which the variants differ."))
            .collect()
    }
}

/// The configured sorter, which is the baseline, and then the other stock ones.
fn stock_sorters(configured: &str, log: &Logger) -> Result<Vec<String>, Error> {
    let catalog = Config::default().catalog(log)?;
    let stock = catalog.plugins().filter(|plugin| plugin.kind == Kind::Sorter);
    let others = stock.map(|plugin| plugin.name.as_str()).filter(|&name| name != configured);
    Ok([configured].into_iter().chain(others).map(String::from).collect())
}

/// Settings for a role that has no jobs usually mean that the role template does not match the config.
fn absent_roles(config: &Config, workload: &Workload) -> Option<String> {
    let paths = workload.roles.iter().map(AsRef::<str>::as_ref);
    let lineage = |role| std::iter::successors(Some(role), |role: &&str| Some(role.rsplit_once('/')?.0));
    let present: HashSet<_> = paths.flat_map(lineage).collect();
    let mut absent = config.roles.iter().filter(|role| !present.contains(role.name.as_str()));
    let first = &absent.next()?.name;
    Some(match absent.count() {
        0 => format!("The configured role {first:?} has no jobs."),
        more => format!("The configured role {first:?} and {more} more have no jobs."),
    })
}
