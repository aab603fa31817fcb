//! Who may make and undo dynamic reservations.

use allocator_api::Resource;

use crate::offer::Offer;

/// `role` is the offer's, or empty for an operator, who may reserve for anyone.
pub fn reserve(resource: &Resource, role: &str, offer: &mut Offer) -> Result<(), String> {
    if resource.volume().is_some() {
        return Err(format!("{resource} is a volume; reserve the disk first, then create the volume"));
    }
    let Some(reservation) = resource.reservation().filter(|reservation| reservation.dynamic) else {
        let name = &resource.name;
        return Err(format!(
            "{resource} is not a dynamic reservation, which is written {name}(ROLE, dynamic)"
        ));
    };
    let below =
        reservation.role.strip_prefix(role).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    if !role.is_empty() && !below {
        return Err(format!(
            "an offer to {role} can reserve only for that role or a descendant, not {resource}"
        ));
    }
    offer.take(&resource.clone().with_reservation(None))
}

pub fn unreserve(resource: &Resource, offer: &mut Offer) -> Result<(), String> {
    match resource.reservation() {
        _ if resource.volume().is_some() => Err(format!("{resource} is a volume; destroy it first")),
        None => Err(format!("{resource} is not reserved")),
        Some(reservation) if reservation.dynamic => offer.take(resource),
        Some(_) => Err(format!("{resource} is a static reservation, and only dynamic ones can be undone")),
    }
}
