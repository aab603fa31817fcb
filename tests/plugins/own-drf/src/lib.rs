//! Takes a stock plugin's name for a policy that is easy to tell from it, and writes to the log.

use allocator_api::{Cluster, Error, Keyed, Node, Plugin, Setup, SortKey, slog};

struct RichestFirst;

impl Plugin for RichestFirst {
    const NAME: &str = "drf";
    const ABOUT: &str = "The largest \u{1b}[31mshare first";
    const OPTIONS: &[(&str, &str)] = &[("greeting", "what to log"), ("panic", "whether to panic instead")];

    fn new(setup: &Setup) -> Result<Self, Error> {
        assert!(setup.option("panic")? != Some(true), "as asked");
        if let Some(greeting) = setup.option::<String>("greeting")? {
            slog::info!(setup.logger(), "{greeting}"; "answer" => 42);
        }
        Ok(Self)
    }
}

impl SortKey for RichestFirst {
    type Key = f64;
    type State = ();

    fn key(&self, node: &Node, _: &(), cluster: &Cluster) -> f64 {
        -node.held.dominant_share(&cluster.total)
    }
}

allocator_api::export!(sorter: Keyed<RichestFirst>);
