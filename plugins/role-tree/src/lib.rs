//! Nests roles by their paths: `eng/web` is a child of `eng`.

use allocator_api::{Error, Hierarchy, Plugin, Setup, Tracked};

struct RoleTree;

impl Plugin for RoleTree {
    const NAME: &str = "role-tree";
    const ABOUT: &str = "Nests roles by their paths, so that eng/web is under eng";

    fn new(_: &Setup) -> Result<Self, Error> {
        Ok(Self)
    }
}

impl Hierarchy for RoleTree {
    fn parent(&self, role: &str) -> Option<String> {
        role.rsplit_once('/').map(|(parent, _)| parent.into())
    }
}

allocator_api::export!(role_tracker: Tracked<RoleTree>);
