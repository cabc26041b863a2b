//! Reads the runs in a stream of lines.

use std::io::Read;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::input::{Lines, bare};
use super::limits::{MAX_PROSE, Tally};
use super::lines::{FORMAT, Header, Line, Signature, VERSION};
use super::run::Run;

const HEADER_START: &[u8] = br#"{"format":"#;

const REMEDY: &str =
    "try: getting the file again, as an attachment and gzipped; `munpack -t FILE` decodes a mail";
const NO_RESULT: &str = "this is not a waitbench result file\n  try: a file that `waitbench run` wrote; \
    from a mail, save the attachment, or unpack it with `munpack FILE`";

pub(super) fn begins_a_run(line: &[u8]) -> bool {
    line.starts_with(HEADER_START) || serde_json::from_slice::<Signature>(line).is_ok()
}

pub fn read(name: &str, source: impl Read) -> Result<Vec<Run>> {
    read_within(name, source, &mut Tally::default())
}

pub(super) fn read_within(name: &str, source: impl Read, tally: &mut Tally) -> Result<Vec<Run>> {
    let mut lines = Lines::new(source).with_context(|| format!("cannot read {name}"))?;
    let mut reader =
        Reader { runs: Vec::new(), tally, incomplete: false, has_ended: true, prose: 0 };
    loop {
        let number = lines.number;
        let outcome = match lines.next() {
            Ok(Some(line)) => reader.take(line),
            Ok(None) => break,
            Err(reason) => Err(Fault::Here(reason)),
        };
        outcome.map_err(|fault| match fault {
            Fault::Here(reason) => anyhow!("{name}:{}: {reason}", lines.number),
            Fault::Before => anyhow!("{name}:{number}: the line is incomplete\n  {REMEDY}"),
        })?;
    }
    let Some(last) = reader.runs.last_mut() else {
        ensure!(reader.prose == 0, "{name}: {NO_RESULT}");
        bail!("{name} is empty\n  try: a file that `waitbench run` wrote");
    };
    last.cut_off |= reader.incomplete || lines.cut_off;
    Ok(reader.runs)
}

enum Fault {
    Here(String),
    /// The line before was incomplete, and was not the last of its run.
    Before,
}

struct Reader<'a> {
    tally: &'a mut Tally,
    /// Whether no run is open. A mail's own text may come then.
    has_ended: bool,
    /// The bytes of such text so far.
    prose: usize,
    runs: Vec<Run>,
    incomplete: bool,
}

impl Reader<'_> {
    fn take(&mut self, line: &[u8]) -> Result<(), Fault> {
        let header_within =
            || line.windows(HEADER_START.len()).position(|window| window == HEADER_START);
        if self.has_ended && !line.starts_with(b"{\"") {
            self.prose += line.len();
            return match header_within() {
                Some(at) => self.begin(&line[at..]),
                None if self.prose > MAX_PROSE => Err(Fault::Here(NO_RESULT.into())),
                None => Ok(()),
            };
        }
        let Some(run) = self.runs.last_mut() else { return self.begin(line) };
        let parsed = serde_json::from_slice(line);
        if parsed.is_err() {
            // A cut-off file has no line end, so the next file starts within its last line.
            if let Some(at) =
                header_within().or(serde_json::from_slice::<Signature>(line).ok().map(|_| 0))
            {
                let before = bare(&line[..at]);
                if !before.is_empty() {
                    self.take(before)?;
                }
                return self.begin(&line[at..]);
            }
        }
        match parsed {
            _ if self.incomplete => Err(Fault::Before),
            Ok(line) => {
                if let Line::Scenario(experiment) = &line {
                    self.tally.add(0, &experiment.cases).map_err(Fault::Here)?;
                }
                self.has_ended = matches!(line, Line::End { .. });
                run.add(line).map_err(|reason| Fault::Here(format!("{reason}\n  {REMEDY}")))
            }
            Err(error) if error.is_eof() => {
                self.incomplete = true;
                Ok(())
            }
            Err(error) => Err(damage(&error)),
        }
    }

    fn begin(&mut self, line: &[u8]) -> Result<(), Fault> {
        if let Some(last) = self.runs.last_mut() {
            last.cut_off |= std::mem::take(&mut self.incomplete);
        }
        let signature = match serde_json::from_slice::<Signature>(line) {
            Ok(signature) if signature.format == FORMAT => signature,
            Err(error) if line.starts_with(br#"{"format":"waitbench""#) => {
                return Err(damage(&error));
            }
            _ => return Err(Fault::Here(NO_RESULT.into())),
        };
        if signature.version != VERSION {
            return Err(Fault::Here(format!(
                "the file has format version {}, and this release reads version {VERSION}\n  try: a newer waitbench",
                signature.version
            )));
        }
        let header: Header = serde_json::from_slice(line).map_err(|error| damage(&error))?;
        self.tally.add(header.variants.len(), &[]).map_err(Fault::Here)?;
        self.has_ended = false;
        self.runs.push(Run::new(header).map_err(Fault::Here)?);
        Ok(())
    }
}

fn damage(error: &serde_json::Error) -> Fault {
    let detail = error.to_string().replace("at line 1 column", "at column");
    Fault::Here(format!("the line is damaged: {detail:.200}\n  {REMEDY}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::metric::Metric;
    use crate::record::Line;

    const REAL: &[u8] = include_bytes!("../../tests/fixtures/format-1.jsonl");

    fn trial_lines(text: &[u8]) -> usize {
        let is_trial = |line: &&[u8]| matches!(serde_json::from_slice(line), Ok(Line::Trial(_)));
        text.split(|&byte| byte == b'\n').filter(is_trial).count()
    }

    #[test]
    fn a_real_file_of_version_1_opens_whole() {
        let runs = read("real", REAL).unwrap();
        assert_eq!(
            runs[0].trial_count(),
            String::from_utf8_lossy(REAL).matches(r#"{"trial":"#).count()
        );
        assert!(runs[0].wall.is_some() && !runs[0].cut_off && !runs[0].skipped.is_empty());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_file_cut_anywhere_keeps_its_whole_trials_even_before_another(cut in 0..REAL.len()) {
            prop_assume!(REAL[..cut].contains(&b'\n'));
            let runs = read("cut", &REAL[..cut]).unwrap();
            prop_assert_eq!(runs[0].trial_count(), trial_lines(&REAL[..cut]));
            let runs = read("glued", REAL[..cut].chain(REAL)).unwrap();
            let counts: Vec<usize> = runs.iter().map(Run::trial_count).collect();
            prop_assert_eq!(counts, [trial_lines(&REAL[..cut]), trial_lines(REAL)]);
        }

        #[test]
        fn damage_is_harmless_or_is_located(at in 0..REAL.len(), byte: u8) {
            let mut damaged = REAL.to_vec();
            damaged[at] = byte;
            match read("damaged", &damaged[..]) {
                Ok(runs) => prop_assert!(runs[0].trial_count() + usize::from(runs[0].cut_off) >= trial_lines(REAL)),
                Err(error) => prop_assert!(error.to_string().starts_with("damaged:"), "{error}"),
            }
        }

        #[test]
        fn a_metric_reads_back_to_seven_digits(value in 1e-9..1e15_f64) {
            let mut metrics = crate::model::values::Metrics::default();
            metrics.set(Metric::NsPerOp, value);
            metrics = serde_json::from_str(&serde_json::to_string(&metrics).unwrap()).unwrap();
            prop_assert!((metrics.get(Metric::NsPerOp).unwrap() / value - 1.0).abs() < 2e-7);
        }
    }
}
