//! A stream as `sfit filter` reads it: cut into requests and slurmrestd's bodies, each answered.

// It is a part of the command line, which is not built here.
#[path = "../../src/cli/stream/split.rs"]
mod split;

use super::{answer, choice, cluster};
use crate::request::JsonRequest;

pub fn check(input: &[u8]) {
    let (choice, stream) = choice(input);
    let requests = cut(stream, usize::MAX);
    assert_eq!(requests, cut(stream, choice % 7 + 1), "it matters how the bytes arrive");
    for json in requests.iter().filter_map(|(_, json)| json.as_ref()).take(4) {
        let Ok(request) = JsonRequest::parse(&String::from_utf8_lossy(json)) else { continue };
        let (cluster, user) = (cluster(choice), request.user());
        answer(cluster, request.into_request(cluster.dialect.clone()), &user);
    }
}

/// Each request with its line, when the stream comes in reads of this size.
fn cut(stream: &[u8], size: usize) -> Vec<(u64, Option<Vec<u8>>)> {
    let mut splitter = split::Splitter::default();
    let mut batches: Vec<_> = stream.chunks(size).map(|bytes| splitter.feed(bytes)).collect();
    batches.push(splitter.finish());
    let requests = batches.iter().flat_map(split::Batch::requests);
    requests.map(|(line, json)| (line, json.ok().map(Vec::from))).collect()
}
