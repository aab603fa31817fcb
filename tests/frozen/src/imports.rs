// What the boundary is made of. Each library includes the same files, so that one of them can be swapped.

use abi_stable::library::RootModule;
use abi_stable::sabi_types::VersionStrings;
use abi_stable::std_types::*;
use abi_stable::{StableAbi, declare_root_module_statics, package_version_strings, sabi_trait};
