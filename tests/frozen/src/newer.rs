//! The same library, with an optional capability as well.

include!("imports.rs");
include!("data.rs");
include!("calls.rs");

#[allow(dead_code, reason = "only a host reads the module")]
mod capability;
mod plugins;

use abi_stable::library::{CheckTypeLayout, LibHeader, RootModuleResult};
use abi_stable::prefix_type::{PrefixRefTrait, PrefixTypeTrait};
use capability::{Manual, ManualRef};

extern "C" fn page(plugin: RStr<'_>) -> RString {
    format!("all about {plugin}").into()
}

extern "C" fn manual() -> RootModuleResult {
    // SAFETY: this only erases the type, which the host restores after checking the layout.
    ROk(unsafe { Manual { page }.leak_into_prefix().to_prefix_ref().cast() })
}

// SAFETY: `manual` returns an erased `ManualRef`.
#[unsafe(no_mangle)]
static ALLOT_MANUAL: LibHeader =
    unsafe { LibHeader::from_constructor::<ManualRef>(manual, CheckTypeLayout::Yes) };
