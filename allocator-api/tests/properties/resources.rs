use std::collections::BTreeSet;

use allocator_api::{Quantity, Range, Reservation, Resource, Resources, Value, Volume};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

/// Ranges within 40 numbers from `base`.
fn any_ranges(rng: &mut Pcg64Mcg, base: u64) -> Value {
    let ranges = (0..rng.random_range(0..5)).map(|_| {
        let begin = rng.random_range(0..40);
        Range { begin: base + begin, end: base + (begin + rng.random_range(0..9)).min(39) }
    });
    Value::Ranges(ranges.collect())
}

fn any_set(rng: &mut Pcg64Mcg) -> Value {
    Value::Set(["a", "b", "0000:3b:00.0", "d-1", "é"].into_iter().filter(|_| rng.random()).collect())
}

fn any_resource(rng: &mut Pcg64Mcg) -> Resource {
    let digits = rng.random_range(1..=17);
    let resource = match *["cpus", "mem", "disk", "example.com/fpga", "ports", "devices"].choose(rng).unwrap()
    {
        "ports" => Resource::new("ports", any_ranges(rng, 80)),
        "devices" => Resource::new("devices", any_set(rng)),
        name => Resource::new(name, Quantity(rng.random_range(1..10i64.pow(digits)))),
    };
    let role = *["eng", "eng/web", "a:b", "a(b)", "a[b]", "a{b}", "a,dynamic"].choose(rng).unwrap();
    let reservation = Reservation { role: role.into(), dynamic: rng.random(), ..Reservation::default() };
    let volume =
        Volume { id: rng.random::<u64>().to_string().into(), path: "a/b:c".into(), ..Volume::default() };
    let volume = (resource.name == "disk" && rng.random()).then_some(volume);
    resource.with_reservation(rng.random::<bool>().then_some(reservation)).with_volume(volume)
}

fn any_resources(rng: &mut Pcg64Mcg) -> Resources {
    Resources::sum((0..rng.random_range(0..8)).map(|_| any_resource(rng))).unwrap()
}

fn items(value: &Value) -> BTreeSet<String> {
    match value {
        Value::Ranges(ranges) => ranges.iter().flat_map(|r| r.begin..=r.end).map(|n| n.to_string()).collect(),
        Value::Set(set) => set.iter().map(String::from).collect(),
        Value::Scalar(_) => unreachable!(),
    }
}

#[test]
fn resources_survive_text_and_json() {
    let mut rng = Pcg64Mcg::seed_from_u64(1);
    for _ in 0..3000 {
        let resources = any_resources(&mut rng);
        assert_eq!(resources.to_string().parse(), Ok(resources.clone()));
        let json = serde_json::to_string(&resources).unwrap();
        assert_eq!(serde_json::from_str::<Resources>(&json).unwrap(), resources);
    }
}

#[test]
fn ranges_and_sets_act_as_sets_of_items() {
    let mut rng = Pcg64Mcg::seed_from_u64(2);
    for round in 0..3000 {
        let [a, b] = [(); 2].map(|()| match round % 3 {
            0 => any_ranges(&mut rng, 0),
            1 => any_ranges(&mut rng, u64::MAX - 39),
            _ => any_set(&mut rng),
        });
        let sum = a.plus(&b).unwrap();
        assert_eq!(items(&sum), &items(&a) | &items(&b), "{a} + {b}");
        assert_eq!(items(&a.minus(&b)), &items(&a) - &items(&b), "{a} - {b}");
        assert_eq!(a.contains(&b), items(&a).is_superset(&items(&b)), "{b} in {a}");
        assert_eq!(a.minus(&b).plus(&b), Some(sum), "equal items must have one form");
    }
}

#[test]
fn taking_undoes_adding_and_a_failed_take_changes_nothing() {
    let mut rng = Pcg64Mcg::seed_from_u64(3);
    for _ in 0..3000 {
        let (before, part) = (any_resources(&mut rng), any_resource(&mut rng));
        let mut resources = before.clone();
        if !before.contains(&part) {
            assert!(!resources.take(&part));
            assert_eq!(resources, before);
        }
        resources.add(part.clone()).unwrap();
        assert!(resources.take(&part));
        if part.value.scalar().is_some() {
            assert_eq!(resources, before);
        }
    }
}

#[test]
fn a_volume_is_taken_only_whole() {
    let mut resources: Resources = "disk(db)[v:data]:100".parse().unwrap();
    let part: Resources = "disk(db)[v:data]:60;disk(db):60".parse().unwrap();
    assert!(part.iter().all(|part| !resources.take(part)));
}

#[test]
fn spellings_of_one_list_are_equal() {
    for (text, plain) in [
        (" mem : 2GiB ; cpus(*) : 1.5; cpus:5e-1;", "cpus:2;mem:2048"),
        ("cpus ( eng ):0.1;cpus(eng):0.2", "cpus(eng):0.3"),
        ("ports:[ 5-6, 1-3, 4, 9 ]", "ports:[1-6,9-9]"),
        ("cpus:999999999999999", "cpus:999999999999999"),
        ("cpus:1.5e14", "cpus:150000000000000"),
    ] {
        assert_eq!(text.parse::<Resources>().unwrap().to_string(), plain);
    }
}

#[test]
fn bad_text_is_refused_with_its_cause() {
    for (text, cause) in [
        ("cpus", "is not name:value"),
        ("cpus:-1", "is negative"),
        ("cpus:NaN", "is not a number"),
        ("cpus:inf", "above the largest quantity"),
        ("cpus:0.0001", "below the smallest quantity"),
        ("cpus:4GiB", "is not a number"),
        ("cpus:6e14;cpus:6e14", "takes the sum above"),
        ("ports:[9-1]", "is not a range"),
        ("ports:[1-2];ports:3", "another kind"),
        ("cpus(eng:1", "is not a resource name"),
        ("disk(db)[v]:1", "write a volume as [id:path]"),
        ("disk(db)[v:p]:1;disk(db)[v:p]:1", "persistence id twice"),
    ] {
        let message = text.parse::<Resources>().unwrap_err().to_string();
        assert!(message.contains(cause), "{text}: {message}");
    }
}
