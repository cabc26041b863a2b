//! What the user asked for, and the cases that it stands for.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use itertools::Itertools;

use super::{UsableCpus, values};
use crate::model::case::CaseId;
use crate::model::param::{Fit, Preset, Spec};
use crate::model::primitive::Primitive;
use crate::scenario;
use crate::trial::{Scenario, Subject};

const MAX_CASES: usize = 10_000;

/// One `--set KEY=VALUES`.
#[derive(Clone, Debug)]
pub struct Setting {
    pub key: String,
    pub values: String,
}

impl FromStr for Setting {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (key, values) =
            text.split_once('=').ok_or("write KEY=V1,V2; `waitbench list` shows the keys")?;
        Ok(Self { key: key.into(), values: values.into() })
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}={}", self.key, self.values)
    }
}

/// The private values that case ids have other words for, by key and word.
pub type Aliases = BTreeMap<[String; 2], String>;

/// An empty list of scenarios or primitives stands for all.
#[derive(Clone, Default)]
pub struct Selection {
    pub scenarios: Vec<&'static Scenario>,
    pub primitives: Vec<Primitive>,
    pub settings: Vec<Setting>,
    /// The contents of the files that the settings name, by their values.
    pub files: BTreeMap<String, String>,
    pub aliases: Aliases,
}

impl Selection {
    pub fn scenarios(&self) -> Vec<&'static Scenario> {
        if !self.scenarios.is_empty() {
            return self.scenarios.clone();
        }
        scenario::ALL.iter().copied().filter(|scenario| scenario.workload().is_none()).collect()
    }

    pub fn names(&self, scenario: &Scenario) -> bool {
        self.scenarios.iter().any(|named| named.name == scenario.name)
    }

    /// The second part of each case id, with the primitive that it names.
    fn subjects(
        &self,
        scenario: &Scenario,
        usable: &UsableCpus<'_>,
    ) -> Vec<(&'static str, Option<Primitive>)> {
        match scenario.subject {
            Subject::Workload(workload) => vec![(workload.name(), None)],
            Subject::Primitives { takes, usual, .. } => {
                let taken = self.primitives(usual, usable).into_iter().filter(|&one| takes(one));
                taken.map(|one| (one.into(), Some(one))).collect()
            }
        }
    }

    /// Named semaphores are the default only where there are no others. Elsewhere
    /// they wait and wake through the very same code.
    fn primitives(&self, usual: &[Primitive], usable: &UsableCpus<'_>) -> Vec<Primitive> {
        if !self.primitives.is_empty() {
            return self.primitives.clone();
        }
        let adds_nothing = |primitive| {
            primitive == Primitive::PosixNamedSem && usable.host.has(Primitive::PosixSem)
        };
        let choice = if self.scenarios.is_empty() { usual } else { Primitive::WAIT_SETS };
        choice.iter().copied().filter(|&primitive| !adds_nothing(primitive)).collect()
    }

    /// Finds the mistakes that show without a machine.
    pub fn check(&self) -> Result<(), String> {
        let specs = || self.scenarios().into_iter().flat_map(|scenario| scenario.params);
        for Setting { key, values } in &self.settings {
            let spec = specs().find(|spec| spec.key == key).ok_or_else(|| {
                let keys = specs().map(|spec| spec.key).unique().join(", ");
                format!("no selected scenario has the key '{key}'; choose from {keys}")
            })?;
            values::parse(spec, values)?;
        }
        Ok(())
    }

    fn values(&self, spec: &Spec, fit: &Fit) -> Result<Vec<String>, String> {
        let given = self.settings.iter().filter(|setting| setting.key == spec.key);
        let given: Vec<&str> = given.map(|setting| &*setting.values).collect();
        match spec.preset {
            _ if !given.is_empty() => values::parse(spec, &given.join(",")),
            Preset::Fixed(list) => values::parse(spec, list),
            Preset::Fitted(list) => values::parse(spec, &list(fit)),
        }
    }

    fn expand(&self, scenario: &Scenario, subject: &str, fit: &Fit) -> Result<Vec<CaseId>, String> {
        let mut cases = vec![CaseId::new(scenario.name, subject, [])];
        for spec in scenario.params_of(fit.primitive) {
            let values = self.values(spec, fit)?;
            check_size(cases.len() * values.len())?;
            let set =
                |case: &CaseId, value: &str| match spec.ceiling.and_then(|key| case.number(key)) {
                    _ if spec.default == Some(value) => case.clone(),
                    Some(most) if value.parse().is_ok_and(|value: u32| value > most) => {
                        case.and(spec.key, &most.to_string())
                    }
                    _ => case.and(spec.key, value),
                };
            cases =
                cases.iter().flat_map(|case| values.iter().map(|value| set(case, value))).collect();
        }
        Ok(cases)
    }

    /// Every case that any of the machines would choose, whether or not it can run.
    pub fn cases(&self, machines: &[UsableCpus<'_>]) -> Result<Vec<CaseId>, String> {
        self.check()?;
        let mut cases = Vec::new();
        let mut keys = Vec::new();
        let fits: Vec<Fit> = machines.iter().map(|usable| usable.fit()).collect();
        for scenario in self.scenarios() {
            for (usable, fit) in machines.iter().zip(&fits) {
                let is_untouched = !scenario
                    .params
                    .iter()
                    .any(|spec| self.settings.iter().any(|setting| setting.key == spec.key));
                for (subject, primitive) in self.subjects(scenario, usable) {
                    cases.extend(self.expand(
                        scenario,
                        subject,
                        &Fit { primitive, is_untouched, ..*fit },
                    )?);
                    keys.extend(scenario.params_of(primitive).map(|spec| spec.key));
                }
            }
        }
        let cases = cases.into_iter().unique().collect_vec();
        check_size(cases.len())?;
        if cases.is_empty() {
            let taken =
                |primitive: &&Primitive| self.scenarios().iter().any(|s| s.takes(**primitive));
            let choices: Vec<&str> =
                Primitive::WAIT_SETS.iter().filter(taken).map(Into::into).collect();
            return Err(format!(
                "no selected scenario takes that primitive; choose from {}",
                choices.join(", ")
            ));
        }
        match self.settings.iter().find(|setting| !keys.contains(&&*setting.key)) {
            Some(Setting { key, .. }) => Err(format!(
                "the key '{key}' concerns none of the selected primitives; `waitbench list` shows whom it does"
            )),
            None => Ok(cases),
        }
    }

    /// The arguments that select the same again.
    pub fn words(&self) -> Vec<String> {
        let mut words: Vec<String> =
            self.scenarios.iter().map(|scenario| scenario.name.into()).collect();
        if !self.primitives.is_empty() {
            let names: Vec<&str> = self.primitives.iter().map(Into::into).collect();
            words.extend(["--primitive".into(), names.join(",")]);
        }
        words
            .extend(self.settings.iter().flat_map(|setting| ["--set".into(), setting.to_string()]));
        words
    }
}

fn check_size(cases: usize) -> Result<(), String> {
    match cases {
        ..=MAX_CASES => Ok(()),
        _ => {
            Err(format!("that is more than {MAX_CASES} cases; try: fewer values, or several runs"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::host::Host;
    use crate::plan::cpus::tests::host;

    fn plan(
        host: &Host,
        scenario: &str,
        primitives: &[Primitive],
        settings: &[&str],
    ) -> Result<Vec<CaseId>, String> {
        let selection = Selection {
            scenarios: scenario::named(scenario).into_iter().collect(),
            primitives: primitives.into(),
            settings: settings.iter().map(|setting| setting.parse().unwrap()).collect(),
            ..Selection::default()
        };
        selection.cases(&[UsableCpus::new(host, None)?])
    }

    /// Scripts and stored files depend on these.
    #[test]
    fn default_case_ids_are_stable() {
        let cases = plan(&host(1, 1, 2, 1), "all", &[], &[]).unwrap();
        assert!(cases.iter().all(|case| scenario::of(case).is_ok()));
        insta::assert_snapshot!(cases.iter().map(|case| format!("{case}\n")).collect::<String>());
    }

    #[test]
    fn the_default_sweep_goes_past_512_cpus() {
        let cases = plan(&host(2, 16, 8, 2), "lock", &[Primitive::Futex], &["think=0"]).unwrap();
        let clients: Vec<u32> = cases.iter().filter_map(|case| case.number("clients")).collect();
        assert_eq!(clients, [2, 64, 256, 512, 1024, 2048]);
    }

    #[test]
    fn a_mac_gets_named_semaphores_and_no_pinning() {
        let mut mac = host(1, 1, 8, 1);
        mac.cannot_pin = Some("no".into());
        mac.lacks.insert("posix-sem".into(), "no".into());
        let cases = plan(&mac, "all", &[], &[]).unwrap();
        assert!(cases.iter().all(|case| case.get("placement") == Some("unpinned")));
        assert!(cases.iter().all(|case| case.scenario() != "pgbench"));
        assert!(cases.iter().any(|case| case.primitive() == "posix-named-sem"));
    }

    #[test]
    fn an_added_parameter_is_left_out_of_the_id_at_its_default() {
        use crate::model::param::{PAIRS, Param};
        const BATCH: Spec = Param::positive("batch", "", 8).added("1").spec;
        let grown = Scenario { params: &[PAIRS.spec, BATCH], ..*scenario::ALL[2] };
        let selection =
            Selection { settings: vec!["batch=1,8".parse().unwrap()], ..Selection::default() };
        let fit = UsableCpus::new(&host(1, 1, 2, 1), None).unwrap().fit();
        let cases = selection.expand(&grown, "poll", &fit).unwrap();
        assert_eq!(cases.iter().join(" "), "pingpong/poll/pairs=1 pingpong/poll/pairs=1/batch=8");
    }

    #[test]
    fn threads_are_clamped_to_clients() {
        let cases = plan(
            &host(1, 1, 2, 1),
            "clients",
            &[Primitive::Poll],
            &["clients=2,24", "threads=4,16"],
        );
        let splits: Vec<_> = cases
            .unwrap()
            .iter()
            .map(|case| ["clients", "threads"].map(|key| case.number(key).unwrap()))
            .collect();
        assert_eq!(splits, [[2, 2], [24, 4], [24, 16]]);
    }

    #[test]
    fn what_selects_nothing_or_too_much_is_refused() {
        let why = |scenario, primitives, settings| {
            plan(&host(1, 1, 2, 1), scenario, primitives, settings).unwrap_err()
        };
        assert!(why("wakeup", &[], &["idle=1"]).contains("choose from workers, placement"));
        assert!(why("wakeup", &[Primitive::Futex], &["channel=pipe"]).contains("concerns none"));
        assert!(why("cacheline", &[Primitive::Poll], &[]).contains("posix-sem, futex"));
        assert!(why("lock", &[], &["clients=1-1000", "hold=1-1000"]).contains("10000 cases"));
    }
}
