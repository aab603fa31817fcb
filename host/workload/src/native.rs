//! The project's own format: CSV with one job to a row and one column to a resource.

use allocator_api::{Attributes, Quantity, Resource, Resources};
use foldhash::{HashMap, HashMapExt};

use crate::builder::{Builder, Draft};
use crate::error::Problem;
use crate::number::Notation;
use crate::table::{Row, Table};
use crate::{Source, Template, Workload};

/// The columns that every file has. `role` may be missing if the role is built from others.
pub const REQUIRED: [&str; 4] = ["id", "role", "submit", "duration"];
const OPTIONAL: [&str; 3] = ["framework", "count", "estimate"];
/// Never resources, so that one file serves any role template.
const LABELS: [&str; 2] = ["user", "group"];
/// Resources whose columns are known in any letter case.
const STANDARD: [&str; 4] = ["cpus", "mem", "disk", "gpus"];

/// Places in a row, with the name of the resource or attribute that each gives.
type Named = Vec<(usize, String)>;

/// What each column is for.
struct Layout {
    id: usize,
    submit: usize,
    duration: usize,
    framework: Option<usize>,
    count: Option<usize>,
    estimate: Option<usize>,
    resources: Named,
    requires: Named,
    attributes: Named,
}

pub fn read(table: Table, source: &Source) -> Result<Workload, Problem> {
    let in_header = |cause: String| Problem::from(cause).on_line(table.line);
    let columns: Vec<_> =
        table.columns.iter().map(String::as_str).zip(0..).filter(|c| !c.0.is_empty()).collect();
    let template = source.role.clone().unwrap_or_else(|| Template::of("role"));
    let layout = Layout::new(&columns, source, &template).map_err(in_header)?;
    let template = template.bind(&columns).map_err(in_header)?;
    let notation = Notation { decimal: source.decimal, separator: table.separator };

    let mut builder = Builder::new(layout.resources.iter().map(|(_, name)| name.clone()).collect());
    let (mut role, mut amounts) = (String::new(), Vec::new());
    table.for_each(|row| {
        template.render(|place| row.cell(place), &mut role);
        layout.read_amounts(row, notation, &mut amounts)?;
        builder.push(Draft {
            line: row.line,
            id: row.parse(layout.id, |id| if id.is_empty() { Err("the job has no id") } else { Ok(id) })?,
            role: &role,
            framework: layout.framework.map(|place| row.cell(place)).filter(|name| !name.is_empty()),
            submit: row.parse(layout.submit, |text| notation.time(text))?,
            start: None,
            duration: row.parse(layout.duration, |text| notation.time(text))?,
            estimate: row.optional(layout.estimate, |text| notation.time(text))?,
            count: row.optional(layout.count, |text| notation.tasks(text))?.unwrap_or(1),
            amounts: &amounts,
            requires: attributes(row, &layout.requires),
            attributes: attributes(row, &layout.attributes),
        })
    })?;
    let workload = builder.finish()?;
    check_ids(&workload)?;
    Ok(workload)
}

impl Layout {
    fn new(columns: &[(&str, usize)], source: &Source, template: &Template) -> Result<Self, String> {
        let find = |wanted: &str| columns.iter().find(|c| c.0.eq_ignore_ascii_case(wanted)).map(|c| c.1);
        let need = |wanted: &str| find(wanted).ok_or_else(|| format!("the header has no column {wanted:?}"));
        let (id, submit, duration) = (need("id")?, need("submit")?, need("duration")?);
        if source.role.is_none() {
            need("role")
                .map_err(|cause| cause + "; add one, or build roles from other columns with --role")?;
        }
        for label in &source.labels {
            need(label).map_err(|cause| cause + ", which `labels` under [workload] names")?;
        }
        let words = REQUIRED.into_iter().chain(OPTIONAL).chain(LABELS).chain(template.columns());
        let words: Vec<_> = words.chain(source.labels.iter().map(String::as_str)).filter_map(find).collect();

        let (mut resources, mut requires, mut attributes) = (Named::new(), Named::new(), Named::new());
        for &(name, place) in columns {
            let standard = STANDARD.into_iter().find(|standard| standard.eq_ignore_ascii_case(name));
            match name.split_once('.') {
                Some((kind, key)) if kind.eq_ignore_ascii_case("requires") => {
                    requires.push((place, key.into()))
                }
                Some((kind, key)) if kind.eq_ignore_ascii_case("attributes") => {
                    attributes.push((place, key.into()))
                }
                _ if words.contains(&place) => {}
                _ => {
                    let checked = Resources::sum([Resource::new(name, Quantity::ZERO)]);
                    checked.map_err(|error| format!("column {}: {error}{NOT_A_RESOURCE}", place + 1))?;
                    resources.push((place, standard.unwrap_or(name).into()));
                }
            }
        }
        if resources.is_empty() {
            return Err("the header has no column for a resource, such as \"cpus\"".into());
        }
        let [framework, count, estimate] = OPTIONAL.map(find);
        Ok(Self { id, submit, duration, framework, count, estimate, resources, requires, attributes })
    }

    fn read_amounts(
        &self,
        row: &Row,
        notation: Notation,
        amounts: &mut Vec<Quantity>,
    ) -> Result<(), Problem> {
        amounts.clear();
        for (place, name) in &self.resources {
            let hint = if STANDARD.contains(&name.as_str()) { "" } else { NOT_A_RESOURCE };
            let read = |text| notation.quantity(name, text).map_err(|cause| cause + hint);
            amounts.push(row.optional(Some(*place), read)?.unwrap_or_default());
        }
        if amounts.iter().all(|&amount| amount == Quantity::ZERO) {
            return Err(Problem::from("the job asks for no resources").on_line(row.line));
        }
        Ok(())
    }
}

const NOT_A_RESOURCE: &str = "; if this column is not a resource, list it in `labels` under [workload]";

/// A cell holds no value, one, or several with `|` between them.
fn attributes(row: &Row, columns: &Named) -> Attributes {
    let pairs = columns.iter().flat_map(|(place, key)| {
        let values = row.cell(*place).split('|').map(str::trim).filter(|value| !value.is_empty());
        values.map(|value| (key.as_str(), value))
    });
    pairs.collect()
}

fn check_ids(workload: &Workload) -> Result<(), Problem> {
    let mut lines = HashMap::with_capacity(workload.jobs.len());
    for job in &workload.jobs {
        if let Some(other) = lines.insert(workload.id(job), job.line) {
            let cause = format!("the id {:?} is also on line {}", workload.id(job), other.min(job.line));
            return Err(Problem::from(cause).on_line(other.max(job.line)));
        }
    }
    Ok(())
}
