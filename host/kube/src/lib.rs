//! `allot kube`: decides which gated pods go next. Kubernetes stores the state, places the pods and runs them.

pub mod books;
pub mod facts;
