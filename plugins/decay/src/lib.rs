//! Fair share with a memory: whoever has used least of late goes first.

mod history;

use std::collections::BTreeMap;
use std::time::Duration;

use allocator_api::{Cluster, Error, Keyed, Node, Plugin, ResourceId, Setup, SortKey, Time};
use history::History;
use serde::Deserialize;

const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);
/// By then a millionth of the usage is left.
const HALF_LIVES_KEPT: f64 = 20.0;

struct Decay {
    half_life: Duration,
    /// The price of a unit of each resource.
    billing: Option<BTreeMap<String, f64>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number of seconds, or text such as \"7d\"")]
enum Span {
    Seconds(f64),
    Text(String),
}

impl Decay {
    /// The dominant share of some amounts, or their price.
    fn size(&self, amounts: impl Iterator<Item = (ResourceId, f64)>, cluster: &Cluster) -> f64 {
        match &self.billing {
            Some(prices) => amounts
                .filter_map(|(resource, units)| Some(prices.get(cluster.name(resource))? * units))
                .sum(),
            None => amounts
                .map(|(resource, units)| (units, cluster.total.get(resource).units()))
                .filter(|&(_, total)| total > 0.0)
                .fold(0.0, |largest, (units, total)| largest.max(units / total)),
        }
    }

    fn usage(&self, history: &History, cluster: &Cluster) -> f64 {
        self.size(history.averages(self.half_life, cluster), cluster)
    }
}

impl Plugin for Decay {
    const NAME: &str = "decay";
    const ABOUT: &str = "DRF on usage averaged over time: whoever has used least of late first";
    const OPTIONS: &[(&str, &str)] = &[
        (
            "half_life",
            "how soon usage counts half, such as \"12h\" or a number of seconds; by default \"7d\"",
        ),
        ("billing", "rank by a weighted sum of resources, such as { cpus = 1, gpus = 10 }"),
    ];

    fn new(setup: &Setup) -> Result<Self, Error> {
        let half_life = match setup.option("half_life")? {
            None => WEEK,
            Some(Span::Seconds(seconds)) => Duration::try_from_secs_f64(seconds).unwrap_or_default(),
            Some(Span::Text(text)) => humantime::parse_duration(&text.to_lowercase())
                .map_err(|error| format!("option half_life: {text:?}: {error}"))?,
        };
        if half_life.is_zero() {
            return Err("option half_life: it must be above 0; to rank by what is held now, use drf".into());
        }
        let billing: Option<BTreeMap<String, f64>> = setup.option("billing")?;
        if let Some(prices) = &billing {
            if let Some((resource, price)) = prices.iter().find(|(_, price)| !(0.0..=1e12).contains(*price)) {
                return Err(format!("option billing: {resource} must be from 0 to 1e12, not {price}").into());
            }
            if prices.values().all(|&price| price == 0.0) {
                return Err("option billing: some resource must have a price above 0".into());
            }
        }
        Ok(Self { half_life, billing })
    }
}

impl SortKey for Decay {
    /// What is held now settles ties, such as those among roles with no past.
    type Key = (f64, f64);
    type State = History;

    const CHANGES_WITH_TIME: bool = true;
    const READS_DEMAND: bool = false;

    fn key(&self, node: &Node, history: &History, cluster: &Cluster) -> (f64, f64) {
        let held = self.size(node.held.iter().map(|(resource, held)| (resource, held.units())), cluster);
        (self.usage(history, cluster) / node.weight, held / node.weight)
    }

    fn observe(&self, node: &Node, history: &mut History, cluster: &Cluster) {
        history.record(&node.held, self.half_life, cluster);
    }

    fn keep(&self, history: &History, now: Time) -> bool {
        !history.is_empty() && history.half_lives(self.half_life, now) < HALF_LIVES_KEPT
    }

    fn explain(&self, node: &Node, history: &History, cluster: &Cluster) -> String {
        let averages: Vec<_> = history
            .averages(self.half_life, cluster)
            .map(|(resource, units)| format!("{units:.3} {}", cluster.name(resource)))
            .collect();
        format!(
            "has used {} on average, so at weight {} its {} is {:.4}",
            if averages.is_empty() { "nothing".into() } else { averages.join(" and ") },
            node.weight,
            if self.billing.is_some() { "bill" } else { "share" },
            self.usage(history, cluster) / node.weight
        )
    }

    fn gauges(&self, _: &Node, history: &History, cluster: &Cluster) -> Vec<(&'static str, f64)> {
        vec![("usage", self.usage(history, cluster))]
    }
}

allocator_api::export!(sorter: Keyed<Decay>);
