//! Checks that hold for any protocol. Each replays a recording with something changed.

use reeve_model::Event;
use reeve_model::session::{Input, Output, Setup};
use reeve_model::text::{count, head};
use serde_json::{Value, json};

use super::fixture::Session;
use super::replay::format_difference;
use super::result::CheckOutcome;
use super::simulator::{AdapterFactory, HostSimulator, Phase};

/// What programs print between their frames, and frames of a protocol's later versions.
const NOISE_FRAMES: [&[u8]; 9] = [
    b"",
    b"Warning: a new version is available",
    b"\x1b[33mloading\x1b[0m \xff\xfe\0",
    b"{not json",
    b"null",
    b"[1, 2]",
    br#"{"level":"error","id":1,"message":"a line of a log"}"#,
    br#"{"type":"x-unknown"}"#,
    br#"{"jsonrpc":"2.0","method":"x/unknown","params":{}}"#,
];

/// A long recording is cut at fewer steps, so that a check gives about this many inputs for each way of cutting it.
const INPUT_BUDGET: usize = 200_000;
const MIN_CUTS: usize = 4;

/// One input of the recording, and how the session stands after it.
struct Step {
    line: usize,
    input: Input,
    phase: Phase,
    has_worker: bool,
}

struct ConformanceSuite<'a> {
    factory: &'a AdapterFactory<'a>,
    session: &'a Session,
    steps: Vec<Step>,
    /// Has been given the steps, one in each call.
    baseline: HostSimulator,
}

pub async fn run_checks(factory: &AdapterFactory<'_>, session: &Session) -> Vec<(&'static str, CheckOutcome)> {
    let suite = match ConformanceSuite::new(factory, session).await {
        Ok(suite) => suite,
        // The other checks would only find the same again.
        Err(problem) => return vec![("one ending", Err(problem))],
    };
    vec![
        ("one ending", suite.check_one_ending()),
        ("determinism", suite.check_determinism().await),
        ("junk", suite.check_noise().await),
        ("cancel", suite.check_cancel().await),
        ("end of stream", suite.check_end_of_stream().await),
        ("capabilities", suite.check_capabilities().await),
    ]
}

impl<'a> ConformanceSuite<'a> {
    async fn new(factory: &'a AdapterFactory<'a>, session: &'a Session) -> Result<Self, String> {
        let (mut baseline, mut steps) = (factory.create_simulator().await?, Vec::new());
        for call in &session.calls {
            for input in &call.inputs {
                baseline.send_inputs(std::slice::from_ref(input)).await.map_err(add_line_number(call.line))?;
                let (phase, has_worker) = (baseline.state.phase, baseline.state.has_worker);
                steps.push(Step { line: call.line, input: input.clone(), phase, has_worker });
            }
        }
        match baseline.state.phase {
            Phase::New => Err("the recording has neither `start` nor `list_models`".into()),
            _ => Ok(Self { factory, session, steps, baseline }),
        }
    }

    fn check_one_ending(&self) -> CheckOutcome {
        let state = &self.baseline.state;
        let exited = self.steps.iter().any(|step| matches!(step.input, Input::Exited(_))) && !state.has_worker;
        let endings = self.baseline.outputs.iter().filter(|output| is_result(output)).count();
        match state.awaits_result() {
            false => Ok(count(endings, "ending")),
            true if state.is_stopping || exited => Ok("the worker was gone first, which the host reports".into()),
            true => Err("the recording is over, and the adapter has neither ended what was begun nor failed".into()),
        }
    }

    /// Frames reach an adapter in batches that depend on timing.
    async fn check_determinism(&self) -> CheckOutcome {
        let (first, second) = (self.replay_steps(&self.steps).await?, &self.baseline);
        compare_runs(("first", &first), ("second", second), |output| Some(json!(output)))
            .map_err(|difference| format!("two runs differ\n{difference}"))?;
        let mut batched = self.factory.create_simulator().await?;
        let is_frame = |step: &Step| matches!(step.input, Input::Frame(_));
        for batch in self.steps.chunk_by(|a, b| is_frame(a) && is_frame(b)).flat_map(|frames| frames.chunks(256)) {
            let inputs: Vec<_> = batch.iter().map(|step| step.input.clone()).collect();
            batched.send_inputs(&inputs).await.map_err(add_line_number(batch[0].line))?;
        }
        let extract_batch_independent = |output: &Output| match output {
            Output::SecretInput(_) | Output::SetTimer { .. } => None,
            output => Some(json!(output)),
        };
        compare_runs(("singly", second), ("batched", &batched), extract_batch_independent)
            .map_err(|difference| format!("it matters how many frames come in one call\n{difference}"))?;
        Ok("run again, and with frames in batches".into())
    }

    async fn check_noise(&self) -> CheckOutcome {
        for junk in NOISE_FRAMES {
            let with_junk = async {
                let mut simulator = self.factory.create_simulator().await?;
                for Step { line, input, .. } in &self.steps {
                    if matches!(input, Input::Frame(_)) {
                        simulator
                            .send_inputs(&[Input::Frame(junk.to_vec().into())])
                            .await
                            .map_err(add_line_number(*line))?;
                    }
                    simulator.send_inputs(std::slice::from_ref(input)).await.map_err(add_line_number(*line))?;
                }
                compare_runs(("without", &self.baseline), ("with", &simulator), extract_effect)
            };
            let junk = String::from_utf8_lossy(junk);
            with_junk.await.map_err(|problem| format!("with {junk:?} before each frame\n{problem}"))?;
        }
        let frames = self.steps.iter().filter(|step| matches!(step.input, Input::Frame(_))).count();
        Ok(format!("{} kinds, before {}", NOISE_FRAMES.len(), count(frames, "frame")))
    }

    async fn check_cancel(&self) -> CheckOutcome {
        let (cut_points, tried) = self.select_cut_points(|step| step.phase == Phase::Turn);
        for cut in cut_points {
            let (before, after) = self.steps.split_at(cut);
            let ignores_cancel = async {
                let mut simulator = self.replay_steps(before).await?;
                simulator.send_inputs(&[Input::Cancel]).await?;
                send_steps(&mut simulator, after).await
            };
            ignores_cancel.await.map_err(self.describe_failure(cut, "`cancel`, which the worker ignores,"))?;
            let stops_responding = self.simulate_interruption(cut, Input::Cancel, None);
            stops_responding.await.map_err(self.describe_failure(cut, "`cancel`, silence and a kill"))?;
        }
        Ok(tried)
    }

    async fn check_end_of_stream(&self) -> CheckOutcome {
        let (cut_points, tried) = self.select_cut_points(|step| step.has_worker);
        for cut in cut_points {
            let fatal_stderr = || Input::Stderr("fatal: out of memory".into());
            let half_a_frame = match self.steps.get(cut).map(|step| &step.input) {
                Some(Input::Frame(frame)) => Input::Frame(frame.data[..frame.data.len() / 2].to_vec().into()),
                _ => fatal_stderr(),
            };
            for (what, last, code) in [
                ("half a frame and a kill", half_a_frame, None),
                ("an exit with code 1", fatal_stderr(), Some(1)),
                ("an exit with code 0", fatal_stderr(), Some(0)),
            ] {
                self.simulate_interruption(cut, last, code).await.map_err(self.describe_failure(cut, what))?;
            }
        }
        Ok(tried)
    }

    /// After `cut` steps comes one more input, then silence, and then the worker's exit.
    async fn simulate_interruption(&self, cut: usize, last: Input, code: Option<i32>) -> Result<(), String> {
        let (before, after) = self.steps.split_at(cut);
        let mut simulator = self.replay_steps(before).await?;
        let known = simulator.outputs.len();
        simulator.send_inputs(&[last]).await?;
        simulator.advance_time().await?;
        simulator.send_inputs(&[Input::Exited(code)]).await?;
        simulator.send_inputs(&[Input::Close]).await?;

        // A protocol may end a turn by a clean exit alone, or have said all before the worker is lost.
        let mut rest_of_turn = after.iter().take_while(|step| !matches!(step.input, Input::Prompt(_)));
        let was_cut_short = code != Some(0) && rest_of_turn.any(|step| matches!(step.input, Input::Frame(_)));
        if was_cut_short && simulator.outputs[known..].iter().any(is_completion) {
            return Err("it reported a normal end, although the worker had not finished".into());
        }
        Ok(())
    }

    async fn check_capabilities(&self) -> CheckOutcome {
        let declared = self.baseline.capabilities();
        let Some(setup) = self.steps.iter().find_map(|step| get_setup(&step.input)) else { return Ok("none".into()) };
        let was_given = |sought: fn(&Input) -> bool| self.session.calls.iter().flat_map(|c| &c.inputs).any(sought);
        let capabilities = [
            ("resume", declared.resume, setup.resume.is_some()),
            ("steer", declared.steer, was_given(|input| matches!(input, Input::Steer(_)))),
            ("models", declared.models, was_given(|input| matches!(input, Input::ListModels(_)))),
            ("options", declared.options, !setup.options.is_empty()),
        ];
        if let Some((name, ..)) = capabilities.iter().find(|&&(_, declared, used)| used && !declared) {
            return Err(format!("the recording uses `{name}`, which the adapter does not declare"));
        }
        let describe_false_claim = |name: &'static str| move |problem| format!("it declares `{name}`, but {problem}");
        if declared.resume {
            self.check_resume().await.map_err(describe_false_claim("resume"))?;
        }
        if declared.steer {
            self.check_steer().await.map_err(describe_false_claim("steer"))?;
        }
        if declared.models {
            self.check_models(setup).await.map_err(describe_false_claim("models"))?;
        }
        let names: Vec<_> = capabilities.iter().filter(|(_, declared, _)| *declared).map(|(name, ..)| *name).collect();
        Ok(if names.is_empty() { "none declared".into() } else { names.join(", ") })
    }

    async fn check_resume(&self) -> Result<(), String> {
        const ID: &str = "an-earlier-session";
        let outputs = &self.baseline.outputs;
        let names_session = outputs.iter().any(|output| matches!(output, Output::Event(Event::Session(_))));
        if outputs.iter().any(is_completion) && !names_session {
            return Err("it completed a turn with no `session` event, so there is no id to resume by".into());
        }
        let Input::Start(setup) = &self.steps[0].input else { return Ok(()) };
        let mut simulator = self.factory.create_simulator().await?;
        simulator.send_inputs(&[Input::Start(Box::new(Setup { resume: Some(ID.into()), ..*setup.clone() }))]).await?;
        send_steps(&mut simulator, &self.steps[1..]).await?;
        let passes_id = |output: &Output| match output {
            Output::Launch(_) | Output::Send(_) => json!(output).to_string().contains(ID),
            output => matches!(output, Output::SendSecret(_)),
        };
        let claims = simulator.outputs.iter().any(|output| matches!(output, Output::Ready { resumed: true }));
        let has_launched = simulator.outputs.iter().any(|output| matches!(output, Output::Launch(_)));
        match claims && has_launched && !simulator.outputs.iter().any(passes_id) {
            true => Err("it said that it had resumed a session without giving the worker its id".into()),
            false => Ok(()),
        }
    }

    async fn check_steer(&self) -> Result<(), String> {
        let Some(turn) = self.steps.iter().position(|step| step.phase == Phase::Turn) else { return Ok(()) };
        let mut simulator = self.replay_steps(&self.steps[..=turn]).await?;
        let outputs = simulator.send_inputs(&[Input::Steer("Also add a test.".into())]).await?;
        let acts = |output: &Output| matches!(output, Output::Steered(_) | Output::Send(_) | Output::SendSecret(_));
        outputs.iter().any(acts).then_some(()).ok_or_else(|| "it neither passed `steer` on nor answered it".into())
    }

    async fn check_models(&self, setup: &Setup) -> Result<(), String> {
        let mut simulator = self.factory.create_simulator().await?;
        simulator.send_inputs(&[Input::ListModels(Box::new(setup.clone()))]).await?;
        match simulator.state.has_worker || !simulator.state.awaits_result() {
            true => Ok(()),
            false => Err("it neither launched a worker for `list-models` nor answered it".into()),
        }
    }

    async fn replay_steps(&self, steps: &[Step]) -> Result<HostSimulator, String> {
        let mut simulator = self.factory.create_simulator().await?;
        send_steps(&mut simulator, steps).await.map(|()| simulator)
    }

    /// How many steps come before each cut, and the words for how many cuts there are.
    fn select_cut_points(&self, fits: impl Fn(&Step) -> bool) -> (Vec<usize>, String) {
        let all: Vec<_> = (1..).zip(&self.steps).filter(|(_, step)| fits(step)).map(|(cut, _)| cut).collect();
        let most = (INPUT_BUDGET / self.steps.len()).max(MIN_CUTS);
        let cut_points: Vec<_> = all.iter().copied().step_by(all.len().div_ceil(most).max(1)).collect();
        let share = if cut_points.len() < all.len() { format!("{} of ", cut_points.len()) } else { String::new() };
        (cut_points, format!("at {share}{}", count(all.len(), "step")))
    }

    fn describe_failure(&self, cut: usize, what: &str) -> impl FnOnce(String) -> String {
        let Step { line, input, .. } = &self.steps[cut - 1];
        move |problem| format!("with {what} after line {line}'s {}\n{problem}", head(&json!(input).to_string(), 200))
    }
}

async fn send_steps(simulator: &mut HostSimulator, steps: &[Step]) -> Result<(), String> {
    for Step { line, input, .. } in steps {
        simulator.send_inputs(std::slice::from_ref(input)).await.map_err(add_line_number(*line))?;
    }
    Ok(())
}

fn add_line_number(line: usize) -> impl FnOnce(String) -> String {
    move |problem| format!("line {line}: {problem}")
}

fn get_setup(input: &Input) -> Option<&Setup> {
    match input {
        Input::Start(setup) | Input::ListModels(setup) => Some(setup),
        _ => None,
    }
}

fn is_completion(output: &Output) -> bool {
    matches!(output, Output::TurnCompleted { .. })
}

fn is_result(output: &Output) -> bool {
    is_completion(output) || matches!(output, Output::TurnCancelled | Output::Failed(_) | Output::Models(_))
}

/// What junk must not change. It may well show in text, notices and messages.
fn extract_effect(output: &Output) -> Option<Value> {
    match output {
        Output::Event(Event::Text { .. } | Event::Thought { .. } | Event::MessageStart | Event::Notice { .. }) => None,
        Output::SecretInput(_) | Output::SetTimer { .. } => None,
        Output::TurnCompleted { .. } => Some(json!("turn_completed")),
        Output::Failed(failure) => Some(json!({"failed": failure.code})),
        output => Some(json!(output)),
    }
}

/// Compares two runs by what `view` keeps of their outputs. Neighbouring pieces of text count as one.
fn compare_runs(
    a: (&str, &HostSimulator),
    b: (&str, &HostSimulator),
    view: impl Fn(&Output) -> Option<Value>,
) -> Result<(), String> {
    let viewed = |simulator: &HostSimulator| {
        let mut outputs = Vec::<Value>::new();
        for output in simulator.outputs.iter().filter_map(&view) {
            let last = outputs.last_mut().filter(|last| last["event"]["type"] == output["event"]["type"]);
            match (last.and_then(|last| last.pointer_mut("/event/text")), output["event"]["text"].as_str()) {
                (Some(Value::String(text)), Some(more)) => text.push_str(more),
                _ => outputs.push(output),
            }
        }
        outputs
    };
    let (left, right) = (viewed(a.1), viewed(b.1));
    match (0..left.len().max(right.len())).find(|&index| left.get(index) != right.get(index)) {
        Some(index) => Err(format_difference((a.0, left.get(index)), (b.0, right.get(index)))),
        None => Ok(()),
    }
}
