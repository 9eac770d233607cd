//! Runs candidates in another process, so that a crash or a hang costs only the candidate.
//!
//! Each request and each reply is one line of JSON.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::in_process::InProcess;
use super::testbed::{Attempt, Failure, Testbed};
use crate::error::{Error, Result};
use crate::ops;
use crate::plan::{Parameters, Problem};
use crate::runtime::DeviceOptions;

/// Waits are counted in ticks, so that a machine that was suspended does not look like a hang.
const TICK: Duration = Duration::from_millis(100);

/// Starting, preparing and probing run no candidate, so the candidates' time-out does not shorten them.
const SET_UP_TIMEOUT: Duration = Duration::from_secs(300);

const HUNG: &str = "hung";

#[derive(Serialize, Deserialize)]
enum Request {
    Greet,
    Prepare(Value),
    Compile(Vec<Parameters>),
    Time(Parameters, usize),
    Probe { steps: usize, count: usize },
    Verify(Value, Parameters),
}

#[derive(Serialize, Deserialize)]
enum Reply {
    /// The times that were asked for, if any.
    Done(Vec<f64>),
    Failed(Failure),
    Broken(String),
}

/// The worker's side: answers requests on standard input until it closes.
pub fn serve(options: &DeviceOptions) -> Result<()> {
    let (sender, requests) = mpsc::channel();
    std::thread::spawn(move || {
        io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line)).ok();
        // The tuner is gone, and the other thread may be stuck in a kernel.
        std::process::exit(0);
    });
    let device = options.open()?;
    device.compile_quickly();
    let mut testbed = InProcess::new(&device);
    for line in requests {
        let reply = match answer(&mut testbed, &line) {
            Ok(Ok(times)) => Reply::Done(times),
            Ok(Err(failure)) => Reply::Failed(failure),
            Err(error) => Reply::Broken(error.to_string()),
        };
        // The first line break ends anything that a driver has printed.
        writeln!(io::stdout(), "\n{}", serde_json::json!(reply)).map_err(Error::io("standard output"))?;
    }
    Ok(())
}

fn answer(testbed: &mut InProcess, line: &str) -> Attempt<Vec<f64>> {
    let untimed = |verdict: Result<(), Failure>| verdict.map(|()| Vec::new());
    match serde_json::from_str(line).map_err(broken)? {
        Request::Greet => Ok(Ok(Vec::new())),
        Request::Prepare(problem) => testbed.prepare(&ops::parse(&problem)?).map(untimed),
        Request::Compile(candidates) => testbed.compile(&candidates).map(Ok).map(untimed),
        Request::Time(parameters, runs) => Ok(testbed.time(&parameters, runs)?.map(|time| vec![time])),
        Request::Probe { steps, count } => testbed.probe(steps, count).map(Ok),
        Request::Verify(problem, parameters) => testbed.verify(&ops::parse(&problem)?, &parameters).map(untimed),
    }
}

fn broken(reason: impl std::fmt::Display) -> Error {
    Error::io("the tuner's worker")(io::Error::other(reason.to_string()))
}

/// The tuner's side: starts a worker, and another whenever that one dies or stops answering.
pub struct InWorker {
    command: Command,
    timeout: Duration,
    start: Instant,
    worker: Option<Worker>,
    prepared: Option<Value>,
    /// Each with the problem that it was running.
    excused: Vec<(Option<Value>, Parameters)>,
}

impl InWorker {
    /// `command` must call [`serve`] with the options in its environment.
    pub fn new(mut command: Command, options: &DeviceOptions, timeout: Duration) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).env_remove("CLPRIM_RECORD");
        command.envs(options.selector.iter().map(|selector| ("CLPRIM_DEVICE", selector)));
        command.envs(options.profile.iter().map(|path| ("CLPRIM_PROFILE", path)));
        command.envs(options.cache_dir.iter().map(|path| ("CLPRIM_CACHE_DIR", path)));
        // Ctrl-C must not reach the worker first, or its candidate would be blamed.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        Self { command, timeout, start: Instant::now(), worker: None, prepared: None, excused: Vec::new() }
    }

    /// A worker may have been killed from outside, so a new one gets the same request. A hang would take too long twice.
    fn ask(&mut self, request: &Request, timeout: Duration) -> Attempt<Vec<f64>> {
        match self.ask_once(request, timeout)? {
            Err(Failure::Unfinished(why)) if !why.starts_with(HUNG) && self.excuse(request) => {
                self.ask_once(request, timeout)
            }
            verdict => Ok(verdict),
        }
    }

    /// A candidate is excused once, or one that crashes only now and then could win.
    fn excuse(&mut self, request: &Request) -> bool {
        let (Request::Time(parameters, _) | Request::Verify(_, parameters)) = request else { return true };
        let candidate = (self.prepared.clone(), parameters.clone());
        let is_first = !self.excused.contains(&candidate);
        self.excused.push(candidate);
        is_first
    }

    fn ask_once(&mut self, request: &Request, timeout: Duration) -> Attempt<Vec<f64>> {
        let mut worker = match self.worker.take() {
            Some(worker) => worker,
            None => {
                let mut worker = Worker::start(&mut self.command)?;
                let again = self.prepared.clone().map_or(Request::Greet, Request::Prepare);
                let started = worker.ask(&again, SET_UP_TIMEOUT)?;
                started.map_err(|failure| broken(format!("cannot start: {}", failure.reason())))?;
                worker
            }
        };
        let verdict = worker.ask(request, timeout)?;
        if !matches!(verdict, Err(Failure::Unfinished(_))) {
            self.worker = Some(worker);
        }
        Ok(verdict)
    }
}

impl Testbed for InWorker {
    fn now(&self) -> Duration {
        self.start.elapsed()
    }

    fn prepare(&mut self, problem: &Problem) -> Attempt<()> {
        self.prepared = None;
        let verdict = self.ask(&Request::Prepare(problem.to_json()), SET_UP_TIMEOUT)?;
        Ok(verdict.map(|_| self.prepared = Some(problem.to_json())))
    }

    /// If the compiler crashes or hangs, the candidate at fault shows when each is compiled alone.
    fn compile(&mut self, candidates: &[Parameters]) -> Result<()> {
        self.ask_once(&Request::Compile(candidates.into()), self.timeout).map(drop)
    }

    fn time(&mut self, parameters: &Parameters, runs: usize) -> Attempt<f64> {
        Ok(self.ask(&Request::Time(parameters.clone(), runs), self.timeout)?.map(|times| times.iter().sum()))
    }

    fn probe(&mut self, steps: usize, count: usize) -> Result<Vec<f64>> {
        self.ask(&Request::Probe { steps, count }, SET_UP_TIMEOUT)?.map_err(|failure| broken(failure.reason()))
    }

    fn verify(&mut self, problem: &Problem, parameters: &Parameters) -> Attempt<()> {
        Ok(self.ask(&Request::Verify(problem.to_json(), parameters.clone()), self.timeout)?.map(drop))
    }
}

struct Worker {
    process: Child,
    replies: Receiver<Reply>,
}

impl Worker {
    fn start(command: &mut Command) -> Result<Self> {
        let mut process = command.spawn().map_err(broken)?;
        let (output, (sender, replies)) = (process.stdout.take(), mpsc::channel());
        std::thread::spawn(move || {
            let lines = output.into_iter().flat_map(|output| BufReader::new(output).split(b'\n')).map_while(Result::ok);
            lines.filter_map(|line| serde_json::from_slice(&line).ok()).try_for_each(|reply| sender.send(reply))
        });
        Ok(Self { process, replies })
    }

    fn ask(&mut self, request: &Request, timeout: Duration) -> Attempt<Vec<f64>> {
        if let Some(input) = &mut self.process.stdin {
            // A worker that has died shows below, as the end of its replies.
            let _ = input.write_all(format!("{}\n", serde_json::json!(request)).as_bytes());
        }
        for _ in 0..timeout.as_millis().div_ceil(TICK.as_millis()) {
            match self.replies.recv_timeout(TICK) {
                Ok(Reply::Done(times)) => return Ok(Ok(times)),
                Ok(Reply::Failed(failure)) => return Ok(Err(failure)),
                Ok(Reply::Broken(reason)) => return Err(broken(reason)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    let status = self.stop().unwrap_or_default();
                    return Ok(Err(Failure::Unfinished(format!("crashed ({status})"))));
                }
            }
        }
        Ok(Err(Failure::Unfinished(format!("{HUNG}: no answer in {timeout:?}"))))
    }

    /// Kills the process. One that is stuck inside a driver may never end, so the wait is bounded.
    fn stop(&mut self) -> Option<String> {
        let _ = self.process.kill();
        (0..500).find_map(|_| {
            std::thread::sleep(Duration::from_millis(4));
            self.process.try_wait().ok().flatten().map(|status| status.to_string())
        })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.stop();
    }
}
