//! Results as JUnit XML.

use super::{EMPTY, explain};
use crate::testing::{TestOutcome, TestResult};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

pub(super) fn suite(name: &str, results: &[TestResult]) -> TestSuite {
    let mut suite = TestSuite::new(for_xml(name));
    for result in results {
        let mut status = TestCaseStatus::success();
        match &result.outcome {
            TestOutcome::Passed => {}
            TestOutcome::Empty => {
                status = TestCaseStatus::skipped();
                status.set_message(EMPTY);
            }
            TestOutcome::Failed(failure) => {
                status = TestCaseStatus::non_success(NonSuccessKind::Failure);
                status.set_message(for_xml(failure.to_string().lines().next().unwrap_or_default()));
                status.set_description(for_xml(&explain(failure, &result.output)));
            }
        }
        let mut case = TestCase::new(for_xml(&result.name), status);
        case.set_classname(for_xml(name)).set_time(result.time);
        suite.add_test_case(case);
    }
    suite
}

/// XML has no way to write these two characters. quick-junit takes out the control characters itself.
fn for_xml(text: &str) -> String {
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
