//! A task's life in the service: waiting for its lease, its attempt, and those of its fallbacks.

use std::sync::Arc;

use reeve_config::Environment;
use reeve_model::{Code, Event, Result, SecretRedactor, Status, Stop, Task};
use reeve_policy::PolicyLog;
use reeve_workspace::Workspace;
use tracing::Instrument;

use super::attempt::AttemptRunner;
use super::control::{RunControl, Signal};
use super::delivery::deliver_work;
use super::recorder::TaskRecorder;
use super::review::{finish_tracking, review_changes};
use crate::context::ServiceContext;
use crate::lifecycle::ActivityGuard;
use crate::plan::LoadedAttempt;
use crate::scheduler::DirectoryLease;

/// More requests than an attempt can have had since it was last stored.
const REQUEST_ID_GAP: u32 = 1000;

pub struct TaskRunner {
    /// Dropped before `control`, so that a client that sees the task end finds its directory free. None while the task
    /// waits for its secrets.
    lease: Option<(DirectoryLease, ActivityGuard)>,
    context: Arc<ServiceContext>,
    environment: Environment,
    control: RunControl,
}

impl TaskRunner {
    /// For a task that has just been stored. `loaded` is used only if the task can start at once, so that a task that
    /// waits sees later edits of the configuration.
    pub fn spawn(context: &Arc<ServiceContext>, task: Task, environment: Environment, loaded: Option<LoadedAttempt>) {
        let mut runner = Self::new(context, task, environment);
        let can_start = runner.request_lease().find_block_reason().is_none();
        runner.start(loaded.filter(|_| can_start).map(Box::new));
    }

    /// For a task that an earlier service left unfinished.
    pub fn spawn_recovered(context: &Arc<ServiceContext>, task: Task) {
        let environment = Environment(task.attempt().environment.plain.clone());
        let mut runner = Self::new(context, task, environment);
        if runner.control.recorder.task().status() == Status::Running || !runner.report_missing_secrets() {
            runner.request_lease();
        }
        runner.start(None);
    }

    fn new(context: &Arc<ServiceContext>, task: Task, environment: Environment) -> Self {
        let (publisher, commands) = context.runs.register(&task);
        let control = RunControl::new(TaskRecorder::new(context.clone(), task, publisher), commands);
        Self { lease: None, context: context.clone(), environment, control }
    }

    /// It is called before the runner is spawned, so that tasks are queued in the order in which they arrive.
    fn request_lease(&mut self) -> &DirectoryLease {
        let task = self.control.recorder.task();
        let (path, name) = (Workspace::for_task(task).lease_path(), format!("task {}", task.id));
        let lease = self.context.scheduler.request_lease(&path, task.spec().concurrency_limit, name);
        &self.lease.insert((lease, self.context.lifecycle.begin_activity())).0
    }

    fn start(mut self, loaded: Option<Box<LoadedAttempt>>) {
        let span = tracing::info_span!("task", id = self.control.recorder.task().id);
        tokio::spawn(async move { self.run(loaded).await }.instrument(span));
    }

    async fn run(&mut self, loaded: Option<Box<LoadedAttempt>>) {
        let mut outcome = if self.control.recorder.task().status() == Status::Running {
            self.recover_attempt().await
        } else {
            match self.wait_for_lease().await {
                Ok(()) => self.run_attempt(loaded).await,
                // The service is stopping, and the next one will run the task.
                Err(Stop::Failed(failure)) if failure.code == Code::WorkerLost => return,
                Err(stop) => Err(stop),
            }
        };
        loop {
            // An attempt that never had the lease has not touched the workspace.
            if self.control.recorder.task().status() == Status::Running {
                outcome = deliver_work(&self.context, &mut self.control, outcome).await;
            }
            self.control.begin_stop();
            if !self.control.recorder.end_attempt(outcome).await {
                return;
            }
            outcome = self.run_attempt(None).await;
        }
    }

    async fn wait_for_lease(&mut self) -> Result<(), Stop> {
        let lease = loop {
            if let Some((lease, _)) = &mut self.lease {
                break lease;
            }
            if let Signal::Environment(client) = self.control.wait_for_signal().await? {
                let names = &self.control.recorder.task().attempt().environment.secret_names;
                self.environment.0.extend(client.0.into_iter().filter(|(name, _)| names.contains(name)));
                if !self.report_missing_secrets() {
                    self.request_lease();
                }
            }
        };
        let recorder = &mut self.control.recorder;
        let path = Workspace::for_task(recorder.task()).lease_path();
        if let Some(lock) = self.context.observation.get_lock().filter(|lock| lock.blocks_tasks_in(&path)) {
            recorder.add_note(format!("it has to wait for {:?} to give up the floor lock", lock.owner));
            recorder.publish();
        } else if let Some(reason) = lease.find_block_reason() {
            recorder.events.push(Event::notice(reason.to_string()));
            recorder.set_block_reason(Some(reason.to_string()));
        }
        self.control.run_interruptible(lease.wait_until_granted()).await
    }

    /// Secrets are never stored, so a recovered task waits for a client to supply them. Returns whether any is missing.
    fn report_missing_secrets(&mut self) -> bool {
        let task = self.control.recorder.task();
        let names = task.attempt().environment.secret_names.iter();
        let missing: Vec<_> = names.filter(|name| self.environment.get(name).is_none()).cloned().collect();
        let reason = format!(
            "the service restarted and stores no secrets; run `reeve wait {}` with {} set",
            task.id,
            missing.join(", ")
        );
        self.control.recorder.set_block_reason((!missing.is_empty()).then_some(reason));
        !missing.is_empty()
    }

    async fn run_attempt(&mut self, loaded: Option<Box<LoadedAttempt>>) -> Result<(), Stop> {
        self.control.handle_queued_commands().await?;
        self.control.recorder.start_attempt();
        let (context, task) = (&self.context, self.control.recorder.task());
        let attempt = match loaded {
            Some(loaded) => loaded,
            None => context.begin_plan(task, context.load_config()?, &self.environment)?.load_attempt().await?.into(),
        };
        if Workspace::for_task(task).is_remote() && attempt.plan.remote.is_none() {
            // It has no lease on the local directory.
            return Err(Code::Conflict
                .with_message("its agent became a local one while it waited; continue it")
                .into());
        }
        AttemptRunner::start(context, &mut self.control, &attempt).run().await
    }

    /// Lists the changes of an attempt that was running when an earlier service died, and returns how it ends.
    async fn recover_attempt(&mut self) -> Result<(), Stop> {
        self.control.begin_stop();
        // Its latest requests were not stored, and a late answer to one must not match a request of the next attempt.
        self.control.recorder.approval_history().request_count += REQUEST_ID_GAP;
        if Workspace::for_task(self.control.recorder.task()).is_remote() {
            let message = "the service died while this attempt ran, and its remote worker may have gone on; continue the \
                           task to resume its session";
            return Err(Code::WorkerLost.with_message(message).into());
        }
        if self.control.recorder.task().attempt().is_accepted {
            return Ok(());
        }
        if let Err(Stop::Failed(failure)) = self.review_recovered_changes().await {
            self.control.recorder.add_note(failure.message);
        }
        let message = "the service died while this attempt ran, and its worker with it; continue the task to go on";
        Err(Code::WorkerLost.with_message(message).into())
    }

    async fn review_recovered_changes(&mut self) -> Result<(), Stop> {
        let (context, policy_log) = (&self.context, PolicyLog::default());
        finish_tracking(&mut self.control.recorder, Some(context.supervisor.previous_workers_ended_at), None).await?;
        let builder = context.begin_plan(self.control.recorder.task(), context.load_config()?, &self.environment)?;
        let plan = builder.build_plan().await?;
        let policies = builder.load_policies(&plan, Some(policy_log.clone())).await?;
        self.control.recorder.set_logging(plan.add_secrets(SecretRedactor::default()), policy_log);
        review_changes(context, &mut self.control, &policies).await
    }
}
