//! A capability that a later release might add: a root module of its own, under a symbol of its own.

use super::*;

#[repr(C)]
#[derive(StableAbi)]
#[sabi(kind(Prefix(prefix_ref = ManualRef)))]
pub struct Manual {
    /// A plugin's manual page.
    #[sabi(last_prefix_field)]
    pub page: extern "C" fn(RStr<'_>) -> RString,
}

impl RootModule for ManualRef {
    declare_root_module_statics! {ManualRef}
    const BASE_NAME: &'static str = "allot_manual";
    const NAME: &'static str = "allot_manual";
    const VERSION_STRINGS: VersionStrings = package_version_strings!();
}
