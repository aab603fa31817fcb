//! Exports allot's symbol with an interface that is not allot's, under the version of the crate that includes it.

use abi_stable::library::{CheckTypeLayout, LibHeader, RootModule, RootModuleResult};
use abi_stable::sabi_types::VersionStrings;
use abi_stable::{StableAbi, declare_root_module_statics, package_version_strings};

#[repr(C)]
#[derive(StableAbi)]
#[sabi(kind(Prefix(prefix_ref = LibraryRef)))]
pub struct Library {
    #[sabi(last_prefix_field)]
    pub plugins: u8,
}

impl RootModule for LibraryRef {
    declare_root_module_statics! {LibraryRef}
    const BASE_NAME: &'static str = "allot_plugins";
    const NAME: &'static str = "allot_plugins";
    const VERSION_STRINGS: VersionStrings = package_version_strings!();
}

/// A host must refuse the library before it gets here.
extern "C" fn root_module() -> RootModuleResult {
    std::process::abort()
}

// SAFETY: `root_module` never returns.
#[unsafe(no_mangle)]
static ALLOT_PLUGINS: LibHeader =
    unsafe { LibHeader::from_constructor::<LibraryRef>(root_module, CheckTypeLayout::Yes) };
