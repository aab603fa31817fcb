// The data that crosses the boundary in allocator-api 1.0. Never edit this file.

#[repr(transparent)]
#[derive(StableAbi)]
pub struct Name(pub RString);

#[repr(transparent)]
#[derive(StableAbi)]
pub struct List<T>(pub RVec<T>);

#[repr(transparent)]
#[derive(StableAbi)]
pub struct Attributes(pub RVec<Tuple2<Name, Name>>);

#[repr(transparent)]
#[derive(StableAbi, Clone, Copy)]
pub struct Quantity(pub i64);

#[repr(transparent)]
#[derive(StableAbi)]
pub struct ResourceId(pub u32);

#[repr(transparent)]
#[derive(StableAbi)]
pub struct Quantities(pub RVec<Quantity>);

#[repr(transparent)]
#[derive(StableAbi)]
pub struct Time(pub i64);

#[repr(C)]
#[derive(StableAbi)]
pub struct Reservation {
    pub role: Name,
    pub dynamic: bool,
    pub attributes: Attributes,
}

#[repr(C)]
#[derive(StableAbi)]
pub struct Volume {
    pub id: Name,
    pub path: Name,
    pub attributes: Attributes,
}

#[repr(C)]
#[derive(StableAbi)]
pub struct Resource {
    pub name: Name,
    pub value: Value,
    pub reservation: ROption<Reservation>,
    pub volume: ROption<Volume>,
}

#[repr(transparent)]
#[derive(StableAbi)]
pub struct Resources(pub RVec<Resource>);

#[repr(C)]
#[derive(StableAbi)]
pub struct Range {
    pub begin: u64,
    pub end: u64,
}

#[repr(transparent)]
#[derive(StableAbi)]
pub struct Ranges(pub List<Range>);

#[repr(transparent)]
#[derive(StableAbi)]
pub struct Set(pub List<Name>);

#[repr(u8)]
#[derive(StableAbi)]
pub enum Value {
    Scalar(Quantity),
    Ranges(Ranges),
    Set(Set),
}

#[repr(transparent)]
#[derive(StableAbi, Clone, Copy)]
pub struct NodeId(pub u32);

#[repr(transparent)]
#[derive(StableAbi, Clone, Copy)]
pub struct Lanes(pub u64);

#[repr(C)]
#[derive(StableAbi)]
pub struct Limit {
    pub resource: ResourceId,
    pub quantity: Quantity,
}

#[repr(C)]
#[derive(StableAbi)]
pub struct Demand {
    pub total: Quantities,
    pub arrival: u64,
    pub submitted: Time,
    pub estimate: Time,
    pub size: Quantities,
    pub attributes: Attributes,
}

#[repr(C)]
#[derive(StableAbi)]
pub struct Node {
    pub parent: NodeId,
    pub lanes: Lanes,
    pub weight: f64,
    pub grants: u64,
    pub last_grant: u64,
    pub held: Quantities,
    pub guarantees: Quantities,
    pub limits: List<Limit>,
    pub name: Name,
    pub attributes: Attributes,
    pub demand: Demand,
}

#[repr(C)]
#[derive(StableAbi)]
pub struct Cluster {
    pub now: Time,
    pub total: Quantities,
    pub resources: List<Name>,
    pub revision: u64,
}

#[repr(C)]
#[derive(StableAbi)]
pub struct Facts<'a> {
    pub cluster: &'a Cluster,
    pub nodes: RSlice<'a, Node>,
}

#[repr(C)]
#[derive(StableAbi, Clone, Copy)]
pub struct Needs {
    pub demand: bool,
    pub seed: bool,
    pub history: bool,
}

#[repr(C)]
#[derive(StableAbi, Clone, Copy)]
pub struct Scope {
    pub node: NodeId,
    pub lanes: Lanes,
}

#[repr(C)]
#[derive(StableAbi)]
pub struct Walk<'a> {
    pub seed: u64,
    pub scopes: RSlice<'a, Scope>,
}

#[repr(C)]
#[derive(StableAbi)]
pub struct Gauge {
    pub name: Name,
    pub node: NodeId,
    pub value: f64,
}

#[repr(transparent)]
#[derive(StableAbi, Clone, Copy)]
pub struct RoleId(pub u32);

#[repr(C)]
#[derive(StableAbi, Clone, Copy)]
pub struct Usage {
    pub allocated: Quantity,
    pub offered: Quantity,
    pub reserved: Quantity,
}

#[repr(C)]
#[derive(StableAbi)]
pub struct RoleReport {
    pub own: List<Usage>,
    pub total: List<Usage>,
    pub frameworks: List<Name>,
    pub total_frameworks: List<Name>,
}

#[repr(C)]
#[derive(StableAbi)]
pub struct Party {
    pub name: Name,
    pub attributes: Attributes,
}

#[repr(C)]
#[derive(StableAbi)]
pub struct Asker<'a> {
    pub role: &'a Party,
    pub framework: &'a Party,
}

#[repr(C)]
#[derive(StableAbi)]
pub struct Job {
    pub task: Resources,
    pub count: u32,
    pub estimate: Time,
    pub requires: Attributes,
    pub attributes: Attributes,
}

#[repr(C)]
#[derive(StableAbi)]
pub struct Task {
    pub id: Name,
    pub resources: Resources,
    pub executor: Resources,
    pub attributes: Attributes,
}

#[repr(u8)]
#[derive(StableAbi)]
pub enum Operation {
    Launch(List<Task>),
    Reserve(Resources),
    Unreserve(Resources),
    Create(Resources),
    Destroy(Resources),
}

#[repr(C)]
#[derive(StableAbi)]
pub struct Request<'a> {
    pub operation: &'a Operation,
    pub agent: &'a Party,
    pub offered: &'a Resources,
    pub total: &'a Resources,
}

#[repr(C)]
#[derive(StableAbi)]
pub struct Conversion {
    pub from: Resource,
    pub to: Resource,
}
