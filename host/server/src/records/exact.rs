//! Resources as they are stored. Their usual text leaves out principals and labels.

use allocator_api::{Attributes, Quantity, Range, Reservation, Resource, Resources, Value, Volume};
use allot_engine::Quota;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

#[derive(Serialize, Deserialize)]
#[serde(remote = "Quota")]
pub struct ExactQuota {
    #[serde(with = "self")]
    guarantees: Resources,
    #[serde(with = "self")]
    limits: Resources,
}

#[derive(Serialize, Deserialize)]
struct Row {
    name: String,
    #[serde(flatten)]
    amount: Amount,
    /// The role, whether it is dynamic, and further facts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reservation: Option<(String, bool, Attributes)>,
    /// The id, the path, and further facts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    volume: Option<(String, String, Attributes)>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Amount {
    Thousandths(i64),
    Ranges(Vec<(u64, u64)>),
    Set(Vec<String>),
}

pub fn serialize<S: Serializer>(resources: &Resources, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(resources.iter().map(|resource| Row {
        name: resource.name.to_string(),
        amount: match &resource.value {
            Value::Scalar(quantity) => Amount::Thousandths(quantity.0),
            Value::Ranges(ranges) => {
                Amount::Ranges(ranges.iter().map(|range| (range.begin, range.end)).collect())
            }
            Value::Set(set) => Amount::Set(set.iter().map(String::from).collect()),
        },
        reservation:
            resource.reservation().map(|it| (it.role.to_string(), it.dynamic, it.attributes.clone())),
        volume: resource.volume().map(|it| (it.id.to_string(), it.path.to_string(), it.attributes.clone())),
    }))
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Resources, D::Error> {
    let resource = |row: Row| {
        let value = match row.amount {
            Amount::Thousandths(thousandths) => Value::Scalar(Quantity(thousandths)),
            Amount::Ranges(ranges) => {
                Value::Ranges(ranges.into_iter().map(|(begin, end)| Range { begin, end }).collect())
            }
            Amount::Set(set) => Value::Set(set.into_iter().collect()),
        };
        let reservation = |(role, dynamic, attributes): (String, _, _)| Reservation {
            role: role.into(),
            dynamic,
            attributes,
        };
        let volume = |(id, path, attributes): (String, String, _)| Volume {
            id: id.into(),
            path: path.into(),
            attributes,
        };
        Resource::new(&row.name, value)
            .with_reservation(row.reservation.map(reservation))
            .with_volume(row.volume.map(volume))
    };
    Resources::sum(Vec::deserialize(deserializer)?.into_iter().map(resource)).map_err(de::Error::custom)
}
