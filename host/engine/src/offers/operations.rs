//! Launches, reservations and volumes: validators judge, and the host checks them and keeps the books.

use abi_stable::std_types::{RResult, RString};
use allocator_api::abi::{Outcome, ValidatorObject};
use allocator_api::{Asker, Conversion, Operation, Party, Request, Resource, Resources, RoleId};

use crate::answers::{clip, is_possible};
use crate::bundle::Bundle;
use crate::charges::Use;
use crate::context::{Context, answer};
use crate::table::AgentId;
use crate::{At, Engine, Error, Factory, Fault, Result, Seat};

pub struct Validator {
    pub factory: Factory<ValidatorObject>,
    /// None after a fault, until the next request.
    instance: Option<ValidatorObject>,
}

impl Validator {
    pub fn new(factory: Factory<ValidatorObject>) -> Result<Self, Fault> {
        let fault = |message| Fault { seat: Seat::Validator, plugin: factory.name().into(), message };
        Ok(Self { instance: Some(factory.build().map_err(fault)?), factory })
    }

    /// A fault refuses the request, as a refusal does.
    #[inline]
    pub fn judge<T>(
        &mut self,
        context: &mut Context,
        call: impl FnOnce(&mut ValidatorObject) -> Outcome<RResult<T, RString>>,
    ) -> Result<T> {
        let validator = self.instance.take().map_or_else(|| self.factory.build(), Ok);
        let verdict = validator.and_then(|validator| answer(call(self.instance.insert(validator))));
        let verdict = verdict.map_err(|message| self.fail(context, message))?.into_result();
        verdict
            .map_err(|reason| Error::Refused { validator: self.factory.name().into(), reason: clip(&reason) })
    }

    #[cold]
    fn fail(&mut self, context: &mut Context, message: String) -> Fault {
        self.instance = None;
        context.record(Seat::Validator, self.factory.name(), message)
    }
}

/// What an operation makes of the resources that it was given.
struct Outcomes {
    left: Bundle,
    launched: Bundle,
    /// The agent's new total, if anything was converted.
    total: Option<Bundle>,
}

impl Engine {
    /// Applies an operation to an offer, or to `part` of it. Returns what is left of that, which stays offered.
    pub fn apply(&mut self, at: At, part: Option<&Resources>, operation: &Operation) -> Result<Resources> {
        self.call(|engine| {
            let found = engine.find_part(at, part, Use::Offered)?;
            let (agent, member) = (engine.agent_id(at.agent)?, engine.member(at.framework, at.role)?);
            let offered = found.map(|(_, offered)| offered).unwrap_or_default();
            let (role, framework) = (engine.members[member].role, engine.members[member].framework);
            let asker = [&engine.roles[role].party, &engine.frameworks[framework].party].map(Party::clone);
            let Outcomes { mut left, launched, total } =
                engine.work_out(agent, role, &asker, &offered, operation)?;

            let id = engine.open_holding(agent, member);
            engine.remove_part(id, &offered, Use::Offered);
            engine.add_part(id, &launched, Use::Allocated);
            engine.add_part(id, &left, Use::Offered);
            if let Some(total) = total {
                engine.convert_total(agent, total);
                engine.widen(role);
                let foreign =
                    left.select(Default::default(), |item| !engine.stock.ledger.is_under(role, item.owner));
                engine.free_part(id, &foreign, Use::Offered);
                left.subtract(&foreign);
            }
            engine.close_if_empty(id);
            Ok(engine.resources(&left))
        })
    }

    /// Reserves, unreserves, creates or destroys on what an agent has free, as an operator does.
    pub fn operate(&mut self, agent: &str, operation: &Operation) -> Result<()> {
        if matches!(operation, Operation::Launch(_)) {
            return Err(Error::Invalid("a launch needs an offer".into()));
        }
        let agent = self.agent_id(agent)?;
        self.call(|engine| {
            let free = engine.stock.agents[agent].free.clone();
            let Outcomes { left, total, .. } =
                engine.work_out(agent, RoleId::ROOT, &Default::default(), &free, operation)?;
            engine.stock.take(agent, &free);
            engine.free(agent, &left);
            total.into_iter().for_each(|total| engine.convert_total(agent, total));
            Ok(())
        })
    }

    /// As [`operate`](Self::operate), after declining every offer on the agent. If it is refused, the offers stay.
    pub fn operate_over_offers(&mut self, agent: &str, operation: &Operation) -> Result<()> {
        let id = self.agent_id(agent)?;
        let offered = |&(_, holding): &(_, _)| (holding, self.holdings[holding].offered.clone());
        let offers: Vec<_> = self.stock.agents[id].holdings.iter().map(offered).collect();
        offers.iter().for_each(|(holding, offer)| self.free_part(*holding, offer, Use::Offered));
        let result = self.operate(agent, operation);
        for (holding, offer) in offers {
            if result.is_err() {
                self.stock.take(id, &offer);
                self.add_part(holding, &offer, Use::Offered);
            }
            self.close_if_empty(holding);
        }
        self.settle();
        result
    }

    /// Everything that can refuse an operation. It works on copies.
    fn work_out(
        &mut self,
        agent: AgentId,
        role: RoleId,
        asker: &[Party; 2],
        given: &Bundle,
        operation: &Operation,
    ) -> Result<Outcomes> {
        let about = &self.stock.agents[agent].about;
        let (mut left, mut total) = (self.resources(given), self.resources(&about.total));
        let request = Request { operation, agent: &about.party, offered: &left, total: &total };
        let asker = Asker { role: &asker[0], framework: &asker[1] };
        let mut conversions = implied(&mut self.validators, &mut self.context, &asker, &request)?;
        conversions.extend(stated(operation)?);

        let lacks = |resource: &Resource| {
            let place = if role == RoleId::ROOT { "free on the agent" } else { "in the offer" };
            Error::Conflict(format!("{resource} is not {place}"))
        };
        for Conversion { from, to } in &conversions {
            for resources in [&mut left, &mut total] {
                resources.take(from).then_some(()).ok_or_else(|| lacks(from))?;
                resources.add(to.clone())?;
            }
        }
        let mut launched = Resources::default();
        if let Operation::Launch(tasks) = operation {
            for resource in tasks.iter().flat_map(|task| task.uses()) {
                left.take(resource).then_some(()).ok_or_else(|| lacks(resource))?;
                launched.add(resource.clone())?;
            }
        }
        let total = (!conversions.is_empty()).then(|| self.bundle(&total)).transpose()?;
        let outcomes = Outcomes { left: self.bundle(&left)?, launched: self.bundle(&launched)?, total };
        self.check_limits(role, given, &outcomes)?;
        Ok(outcomes)
    }

    /// A reservation, or undoing one, moves consumption between roles.
    fn check_limits(&self, role: RoleId, given: &Bundle, outcomes: &Outcomes) -> Result<()> {
        let consumed = |bundle: &Bundle| -> Vec<_> {
            bundle
                .reservations()
                .map(|item| (item.owner, item.amounts()))
                .chain([(role, bundle.plain.clone())])
                .collect()
        };
        let before = consumed(given).into_iter().map(|(role, amounts)| (role, -&amounts));
        let charges = before.chain(consumed(&outcomes.left)).chain(consumed(&outcomes.launched));
        let Some(cap) = outcomes.total.as_ref().and_then(|_| self.stock.ledger.breach(charges)) else {
            return Ok(());
        };
        let (role, name) = (&self.roles[cap.role].party.name, self.kind_name(cap.resource));
        let room = allocator_api::Quantity(cap.room);
        Err(Error::Conflict(format!(
            "that would pass {role}'s limit on {name}, which leaves room for {room}"
        )))
    }
}

/// Runs the chain. A conversion that several validators name is made once.
fn implied(
    validators: &mut [Validator],
    context: &mut Context,
    asker: &Asker,
    request: &Request,
) -> Result<Vec<Conversion>> {
    let mut all = Vec::new();
    for validator in validators {
        let mut own =
            validator.judge(context, |validator| validator.check_operation(asker, request))?.into_vec();
        if own.len() > Resources::MAX_ENTRIES {
            let problem = format!("gave {} conversions, more than {}", own.len(), Resources::MAX_ENTRIES);
            return Err(validator.fail(context, problem).into());
        }
        if let Some(Conversion { from, to }) = own.iter().find(|conversion| !conserves(conversion)) {
            return Err(validator.fail(context, format!("would turn {from} into {to}")).into());
        }
        own.retain(|conversion| !all.contains(conversion));
        all.extend(own);
    }
    Ok(all)
}

/// The conversions that an operation spells out.
fn stated(operation: &Operation) -> Result<Vec<Conversion>> {
    let (resources, makes, volumes) = match operation {
        Operation::Launch(_) => return Ok(Vec::new()),
        Operation::Reserve(resources) => (resources, true, false),
        Operation::Unreserve(resources) => (resources, false, false),
        Operation::Create(resources) => (resources, true, true),
        Operation::Destroy(resources) => (resources, false, true),
    };
    let convert = |named: &Resource| {
        let bare =
            if volumes { named.clone().with_volume(None) } else { named.clone().with_reservation(None) };
        let (from, to) = if makes { (bare, named.clone()) } else { (named.clone(), bare) };
        let conversion = Conversion { from, to };
        let wanted = if volumes { "a volume" } else { "a dynamic reservation" };
        let fits = conversion.from != conversion.to && conserves(&conversion);
        fits.then_some(conversion).ok_or_else(|| Error::Invalid(format!("{named} is not {wanted}")))
    };
    resources.iter().map(convert).collect()
}

/// Whether a conversion leaves every quantity and static reservation as it was.
fn conserves(Conversion { from, to }: &Conversion) -> bool {
    let fixed =
        |resource: &Resource| resource.reservation().filter(|reservation| !reservation.dynamic).cloned();
    // Converting a negative amount would make one kind of resource out of nothing.
    from.value.scalar().is_none_or(is_possible)
        && from.name == to.name
        && from.value == to.value
        && fixed(from) == fixed(to)
}
