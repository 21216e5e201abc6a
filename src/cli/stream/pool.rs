//! Answers a stream of requests on every core, in order, holding only a few batches at a time.

use std::io::{self, Read};
use std::num::NonZero;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;

use super::split::{Batch, Splitter};
use crate::cli::recycler;

const READ_BYTES: usize = 32 << 10;
/// One reader cannot feed more, and each holds batches and perhaps a Lua state.
const MAX_WORKERS: usize = 32;
/// A worker takes at least this many in a row, so that a trickle of requests starts only one.
const TURN: usize = 64;
/// As much as the main thread has, for Lua's parser.
const STACK_BYTES: usize = 8 << 20;

type Task<B, T> = (B, SyncSender<T>);

/// The answers to each batch of the input, as soon as they are ready.
///
/// `start` runs once on each thread that is needed, and makes what answers there. The threads are
/// detached, so the caller can stop while one of them is still waiting for input.
pub fn answers<T, W>(
    input: impl Read + Send + 'static,
    start: impl Fn() -> W + Copy + Send + 'static,
) -> io::Result<impl Iterator<Item = io::Result<T>>>
where
    T: Send + 'static,
    W: FnMut(&Batch) -> T,
{
    spread(batches(input), Batch::len, start)
}

/// The same for batches of any kind, each of which holds `size` requests.
pub fn spread<B, T, W>(
    mut batches: impl Iterator<Item = io::Result<B>> + Send + 'static,
    size: fn(&B) -> usize,
    start: impl Fn() -> W + Copy + Send + 'static,
) -> io::Result<impl Iterator<Item = io::Result<T>>>
where
    B: Send + 'static,
    T: Send + 'static,
    W: FnMut(&B) -> T,
{
    let count = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_WORKERS);
    let (order, promised) = sync_channel::<io::Result<Receiver<T>>>(2 * count + 2);
    thread::Builder::new().spawn(move || {
        let mut workers: Vec<SyncSender<Task<B, T>>> = Vec::new();
        let (mut turn, mut taken) = (0, 0);
        let read = batches.try_for_each(|batch| {
            let batch = batch?;
            if taken >= TURN {
                (turn, taken) = ((turn + 1) % count, 0);
            }
            if turn == workers.len() {
                workers.push(spawn_worker(start)?);
            }
            taken += size(&batch);
            let (reply, answer) = sync_channel(1);
            order.send(Ok(answer)).map_err(|_| stopped())?;
            workers[turn].send((batch, reply)).map_err(|_| stopped())
        });
        if let Err(error) = read {
            // If nobody is listening, nobody needs to know.
            let _ = order.send(Err(error));
        }
    })?;
    Ok(promised.into_iter().map(|answer| answer?.recv().map_err(|_| stopped())))
}

fn stopped() -> io::Error {
    io::Error::other("a thread stopped early")
}

fn batches(mut input: impl Read) -> impl Iterator<Item = io::Result<Batch>> {
    let mut splitter = Some(Splitter::default());
    let mut buffer = vec![0; READ_BYTES];
    std::iter::from_fn(move || {
        loop {
            let unfinished = splitter.as_mut()?;
            match input.read(&mut buffer) {
                Ok(0) => return Some(Ok(splitter.take()?.finish())),
                Ok(length) => return Some(Ok(unfinished.feed(&buffer[..length]))),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Some(Err(error)),
            }
        }
    })
}

fn spawn_worker<B: Send + 'static, T: Send + 'static, W: FnMut(&B) -> T>(
    start: impl Fn() -> W + Send + 'static,
) -> io::Result<SyncSender<Task<B, T>>> {
    let (sender, tasks) = sync_channel::<Task<B, T>>(2);
    thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        recycler::keep_spares();
        let mut answer = start();
        tasks.into_iter().try_for_each(|(batch, reply)| reply.send(answer(&batch)).ok())
    })?;
    Ok(sender)
}
