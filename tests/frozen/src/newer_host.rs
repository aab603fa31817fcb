//! A host that knows the optional capability. It lists a library's plugins, with their pages if it has any.

include!("imports.rs");
include!("data.rs");
include!("calls.rs");

mod capability;

use abi_stable::library::{AbiHeaderRef, RawLibrary};
use capability::ManualRef;

fn module<M: RootModule>(library: &RawLibrary, symbol: &[u8]) -> Option<M> {
    // SAFETY: both symbols are headers, and `upgrade` checks the magic before reading further.
    let header = *unsafe { library.get::<AbiHeaderRef>(symbol) }.ok()?;
    Some(header.upgrade().unwrap().init_root_module().unwrap())
}

fn main() {
    let path = std::env::args().nth(1).unwrap();
    let library = Box::leak(Box::new(RawLibrary::load_at(path.as_ref()).unwrap()));
    let root: LibraryRef = module(library, b"ALLOT_PLUGINS\0").unwrap();
    let manual: Option<ManualRef> = module(library, b"ALLOT_MANUAL\0");
    for Descriptor { name: Name(name), .. } in root.plugins()() {
        println!("{name}: {}", manual.map_or("no page".into(), |manual| manual.page()(name.as_rstr())));
    }
}
