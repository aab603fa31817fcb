// The calls that cross the boundary in allocator-api 1.0. Never edit this file.

pub type Outcome<T> = RResult<T, RString>;
pub type Field = Tuple2<RStr<'static>, RString>;
pub type SorterObject = SorterAbi_TO<'static, RBox<()>>;
pub type TrackerObject = TrackerAbi_TO<'static, RBox<()>>;
pub type ValidatorObject = ValidatorAbi_TO<'static, RBox<()>>;

#[sabi_trait]
pub trait SorterAbi: Send {
    fn needs(&mut self) -> Outcome<Needs>;
    fn join(&mut self, facts: &Facts<'_>, node: NodeId) -> Outcome<()>;
    fn leave(&mut self, facts: &Facts<'_>, node: NodeId) -> Outcome<()>;
    fn update(&mut self, facts: &Facts<'_>, nodes: RSlice<'_, NodeId>) -> Outcome<()>;
    fn begin(&mut self, facts: &Facts<'_>, walk: &Walk<'_>) -> Outcome<()>;
    fn next(&mut self, facts: &Facts<'_>) -> Outcome<ROption<NodeId>>;
    fn explain(&mut self, facts: &Facts<'_>, node: NodeId) -> Outcome<RString>;
    fn gauges(&mut self, facts: &Facts<'_>) -> Outcome<RVec<Gauge>>;
    fn save(&mut self, facts: &Facts<'_>) -> Outcome<RVec<u8>>;
    #[sabi(last_prefix_field)]
    fn restore(&mut self, saved: RSlice<'_, u8>) -> Outcome<RResult<(), RString>>;
}

#[sabi_trait]
pub trait TrackerAbi: Send {
    fn parent(&mut self, role: RStr<'_>) -> Outcome<ROption<RString>>;
    fn add_role(&mut self, role: RoleId, name: RStr<'_>, parent: RoleId) -> Outcome<()>;
    fn remove_role(&mut self, role: RoleId) -> Outcome<()>;
    fn add_framework(&mut self, role: RoleId, framework: &Party) -> Outcome<()>;
    fn remove_framework(&mut self, role: RoleId, framework: RStr<'_>) -> Outcome<()>;
    fn set_usage(&mut self, role: RoleId, own: RSlice<'_, Usage>) -> Outcome<()>;
    #[sabi(last_prefix_field)]
    fn report(&mut self, role: RoleId) -> Outcome<RoleReport>;
}

#[sabi_trait]
pub trait ValidatorAbi: Send {
    fn check_job(&mut self, asker: &Asker<'_>, job: &Job) -> Outcome<RResult<(), RString>>;
    #[sabi(last_prefix_field)]
    fn check_operation(
        &mut self,
        asker: &Asker<'_>,
        request: &Request<'_>,
    ) -> Outcome<RResult<RVec<Conversion>, RString>>;
}

#[sabi_trait]
pub trait LogAbi: Clone + Send + Sync {
    #[sabi(last_prefix_field)]
    fn write(&self, level: u8, message: RStr<'_>, fields: RSlice<'_, Field>);
}

#[repr(transparent)]
#[derive(StableAbi)]
pub struct Log(pub LogAbi_TO<'static, RBox<()>>);

#[repr(C)]
#[derive(StableAbi)]
pub struct Setup {
    pub options: RString,
    pub log: Log,
}

#[repr(u8)]
#[derive(StableAbi)]
pub enum Constructor {
    Sorter(extern "C" fn(&Setup) -> Outcome<SorterObject>),
    RoleTracker(extern "C" fn(&Setup) -> Outcome<TrackerObject>),
    Validator(extern "C" fn(&Setup) -> Outcome<ValidatorObject>),
}

#[repr(C)]
#[derive(StableAbi)]
pub struct OptionInfo {
    pub name: Name,
    pub about: Name,
}

#[repr(C)]
#[derive(StableAbi)]
pub struct Descriptor {
    pub name: Name,
    pub about: Name,
    pub version: Name,
    pub options: List<OptionInfo>,
    pub constructor: Constructor,
}

#[repr(C)]
#[derive(StableAbi)]
#[sabi(kind(Prefix(prefix_ref = LibraryRef)))]
pub struct Library {
    #[sabi(last_prefix_field)]
    pub plugins: extern "C" fn() -> RVec<Descriptor>,
}

impl RootModule for LibraryRef {
    declare_root_module_statics! {LibraryRef}
    const BASE_NAME: &'static str = "allot_plugins";
    const NAME: &'static str = "allot_plugins";
    const VERSION_STRINGS: VersionStrings = package_version_strings!();
}
