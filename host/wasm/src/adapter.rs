//! An instance of the `adapter` world.

use std::path::PathBuf;
use std::time::Duration;

use reeve_model::session::{Capabilities, Diagnosis, Frame, Health, Input, McpServer, Model, Output, Reply, Setup};
use reeve_model::{Code, Content, Edit, Event, PlanEntry, Progress, Question, SessionInfo, ToolCall, Usage};

use crate::bindings::{adapter, all, session as wit};
use crate::guest::Guest;
use crate::host::{Grant, Limits};
use crate::{Component, Error};

/// Room to parse the largest frame, which takes several times its size.
const LIMITS: Limits = Limits { memory_bytes: 512 << 20, run_time: Duration::from_secs(5) };

pub struct Adapter {
    pub capabilities: Capabilities,
    guest: Guest,
    exports: adapter::Adapter,
}

impl Adapter {
    pub async fn new(component: &Component, readable: &[PathBuf]) -> Result<Self, Error> {
        Self::granted(component, &readable.iter().map(|directory| Grant::in_place(directory)).collect::<Vec<_>>()).await
    }

    pub async fn granted(component: &Component, readable: &[Grant]) -> Result<Self, Error> {
        let mut guest = Guest::new(component, LIMITS, readable, None);
        let pre = adapter::AdapterPre::new(component.pre.clone())
            .map_err(|error| guest.error(format!("is not an adapter: {error:#}")))?;
        let exports = guest.call(async |store| pre.instantiate_async(store).await).await?;
        let wit::Capabilities { resume, steer, models, options } =
            guest.call(async |store| exports.call_describe(store).await).await?;
        let capabilities = Capabilities { resume, steer, models, options };
        Ok(Self { capabilities, guest, exports })
    }

    pub async fn handle(&mut self, inputs: Vec<Input>) -> Result<Vec<Output>, Error> {
        let inputs: Vec<wit::Input> = all(inputs);
        let outputs = self.guest.call(async |store| self.exports.call_handle(store, &inputs).await).await?;
        Ok(outputs.into_iter().map(output).collect())
    }

    pub async fn diagnose(&mut self, setup: Setup) -> Result<Vec<Diagnosis>, Error> {
        let setup = setup.into();
        self.guest.call(async |store| self.exports.call_diagnose(store, &setup).await).await.map(all)
    }
}

impl From<Input> for wit::Input {
    fn from(input: Input) -> Self {
        match input {
            Input::Start(setup) => Self::Start((*setup).into()),
            Input::ListModels(setup) => Self::ListModels((*setup).into()),
            Input::Prompt(content) => Self::Prompt(all(content)),
            Input::Steer(text) => Self::Steer(vec![wit::Content::Text(text)]),
            Input::Frame(Frame { data, channel }) => Self::Frame(wit::Frame { data, channel, secret: false }),
            Input::Oversized(start) => Self::Oversized(start),
            Input::Answer { request, reply } => {
                let reply = match reply {
                    Reply::Allow => wit::Reply::Allow,
                    Reply::Deny(reason) => wit::Reply::Deny(reason),
                    Reply::Answers(answers) => wit::Reply::Answers(answers),
                };
                Self::Answer(wit::Answer { request, reply })
            }
            Input::Cancel => Self::Cancel,
            Input::Close => Self::Close,
            Input::Timer(id) => Self::Timer(id),
            Input::Stderr(text) => Self::Stderr(text),
            Input::Exited(code) => Self::Exited(code),
        }
    }
}

impl From<Setup> for wit::Setup {
    fn from(setup: Setup) -> Self {
        let Setup {
            directory,
            project,
            resume,
            mode,
            model,
            reasoning,
            options,
            mcp_servers,
            settings,
            variables,
            now,
        } = setup;
        let (options, mcp_servers, variables) = (pairs(options), all(mcp_servers), pairs(variables));
        Self { directory, project, resume, mode, model, reasoning, options, mcp_servers, settings, variables, now }
    }
}

impl From<Content> for wit::Content {
    fn from(content: Content) -> Self {
        match content {
            Content::Text(text) => Self::Text(text),
            Content::Image { media_type, base64 } => Self::Image(wit::Image { media_type, base64 }),
            Content::Document { uri, text } => Self::Document(wit::Document { uri, text }),
        }
    }
}

impl From<McpServer> for wit::McpServer {
    fn from(server: McpServer) -> Self {
        match server {
            McpServer::Stdio { name, command, args, env } => {
                Self::Stdio(wit::StdioServer { name, command, args, env: pairs(env) })
            }
            McpServer::Http { name, url, headers } => {
                Self::Http(wit::HttpServer { name, url, headers: pairs(headers) })
            }
        }
    }
}

fn pairs(pairs: Vec<(String, String)>) -> Vec<wit::Pair> {
    pairs.into_iter().map(|(name, value)| wit::Pair { name, value }).collect()
}

fn output(output: wit::Output) -> Output {
    match output {
        wit::Output::Launch(slots) => Output::Launch(slots.into_iter().map(|slot| (slot.name, slot.value)).collect()),
        wit::Output::Send(wit::Frame { data, channel, secret: true }) => Output::SendSecret(Frame { data, channel }),
        wit::Output::Send(wit::Frame { data, channel, secret: false }) => Output::Send(Frame { data, channel }),
        wit::Output::CloseInput => Output::CloseInput,
        wit::Output::SecretInput(index) => Output::SecretInput(index),
        wit::Output::Conceal(secret) => Output::Conceal(secret),
        wit::Output::Ready(resumed) => Output::Ready { resumed },
        wit::Output::Models(models) => Output::Models(all(models)),
        wit::Output::Event(event) => Output::Event(event.into()),
        wit::Output::Request(wit::Request { id: request, title, subject }) => match subject {
            wit::Subject::Permission(wit::Permission { tool_call, actions, edits }) => {
                Output::Permission { request, title, tool_call, actions: all(actions), edits: all(edits) }
            }
            wit::Subject::Questions(questions) => Output::Questions { request, title, questions: all(questions) },
        },
        wit::Output::Withdraw(request) => Output::Withdraw(request),
        wit::Output::Steered(joined) => Output::Steered(joined),
        wit::Output::SetTimer(timer) => {
            Output::SetTimer { id: timer.id, after: Duration::from_millis(timer.after_ms.into()) }
        }
        wit::Output::TurnEnded(wit::TurnEnd::Completed(reply)) => Output::TurnCompleted { reply },
        wit::Output::TurnEnded(wit::TurnEnd::Cancelled) => Output::TurnCancelled,
        wit::Output::Failed(failure) => Output::Failed(Code::from(failure.kind).with_message(failure.message)),
    }
}

impl From<wit::Event> for Event {
    fn from(event: wit::Event) -> Self {
        match event {
            wit::Event::Session(wit::SessionInfo { id, mode, model, reasoning }) => {
                Self::Session(SessionInfo { id, mode, model, reasoning })
            }
            wit::Event::MessageStart => Self::MessageStart,
            wit::Event::Text(text) => Self::Text { text },
            wit::Event::Thought(text) => Self::Thought { text },
            wit::Event::Tool(wit::ToolCall { id, title, status, actions, edits, output }) => Self::Tool(ToolCall {
                id,
                title,
                status: status.into(),
                actions: all(actions),
                edits: all(edits),
                output,
            }),
            wit::Event::Plan(entries) => Self::Plan { entries: all(entries) },
            wit::Event::Usage(usage) => Self::Usage(Usage {
                input_tokens: usage.input_tokens,
                output_tokens: usage.output_tokens,
                cache_read_tokens: usage.cache_read_tokens,
                cache_write_tokens: usage.cache_write_tokens,
                cost_usd: usage.cost_usd,
            }),
            wit::Event::Notice(message) => Self::notice(message),
        }
    }
}

impl From<wit::Progress> for Progress {
    fn from(progress: wit::Progress) -> Self {
        match progress {
            wit::Progress::Pending => Self::Pending,
            wit::Progress::Running => Self::Running,
            wit::Progress::Completed => Self::Completed,
            wit::Progress::Failed => Self::Failed,
        }
    }
}

impl From<wit::FailureKind> for Code {
    fn from(kind: wit::FailureKind) -> Self {
        match kind {
            wit::FailureKind::LoginNeeded => Self::LoginNeeded,
            wit::FailureKind::Quota => Self::Quota,
            wit::FailureKind::Refusal => Self::Refusal,
            wit::FailureKind::TokenLimit => Self::TokenLimit,
            wit::FailureKind::Blocked => Self::Blocked,
            wit::FailureKind::BadOption => Self::BadOption,
            wit::FailureKind::Protocol => Self::ProtocolError,
            wit::FailureKind::Agent => Self::AgentError,
        }
    }
}

impl From<wit::Diagnosis> for Diagnosis {
    fn from(wit::Diagnosis { subject, health, detail }: wit::Diagnosis) -> Self {
        let health = match health {
            wit::Health::Ok => Health::Ok,
            wit::Health::Warning => Health::Warning,
            wit::Health::Problem => Health::Problem,
        };
        Self { subject, health, detail }
    }
}

impl From<wit::PlanEntry> for PlanEntry {
    fn from(wit::PlanEntry { text, status }: wit::PlanEntry) -> Self {
        Self { text, status: status.into() }
    }
}

impl From<wit::Model> for Model {
    fn from(wit::Model { id, name, reasoning_levels, default }: wit::Model) -> Self {
        Self { id, name, reasoning_levels, default }
    }
}

impl From<wit::Edit> for Edit {
    fn from(wit::Edit { path, old_text, new_text }: wit::Edit) -> Self {
        Self { path, old_text, new_text }
    }
}

impl From<wit::Question> for Question {
    fn from(wit::Question { text, choices }: wit::Question) -> Self {
        Self { text, choices }
    }
}
