use super::*;

/// Each job as `line: id partition constraints [submit line]`, or its error.
fn read(text: &str) -> Vec<String> {
    let (first, rest) = text.split_once('\n').unwrap();
    let heading = Heading::new(first).unwrap();
    let rows = Rows::new(rest.as_bytes(), heading.clone(), 1).flat_map(Result::unwrap);
    let show = |(line, row): (u64, String)| match heading.record(&row) {
        Ok(record) => record.map(|it| {
            let [partition, constraints, typed] =
                [it.partition, it.constraints, it.submit_line].map(|it| it.unwrap_or("-"));
            format!("{line}: {} {partition} {constraints} [{typed}]", it.id)
        }),
        Err(error) => Some(format!("{line}: {error}")),
    };
    rows.filter_map(show).collect()
}

#[test]
fn bars_stay_in_their_fields() {
    let rows = read(
        "JobID|JobName|Partition|ReqTRES|Constraints|Reservation|SubmitLine
1|a|b c|gpu|cpu=1|x|y||sbatch -J a|b c -C x|y --wrap a || b
2|plain|gpu|cpu=1|x|y|z|maint|/usr/bin/srun -C x|y|z true
3|||||gpu|cpu=1|||",
    );
    let expected = [
        "2: 1 gpu x|y [sbatch -J a|b c -C x|y --wrap a || b]",
        "3: 2 gpu x|y|z [/usr/bin/srun -C x|y|z true]",
    ];
    assert_eq!(rows, [expected[0], expected[1], "4: 3 gpu - [-]"]);
}

#[test]
fn a_command_line_may_go_on_over_lines_in_any_column() {
    let expected = ["2: 1 a - [sbatch --wrap x\ny | z]", "4: 2 b - [srun]"];
    assert_eq!(
        read("JobID|Partition|ReqTRES|SubmitLine\n1|a|cpu=1|sbatch --wrap x\ny | z\n2|b|cpu=1|srun"),
        expected
    );
    assert_eq!(
        read("JobID|SubmitLine|Partition|ReqTRES|\n1|sbatch --wrap x\ny | z|a|cpu=1|\n2|srun|b|cpu=1|"),
        expected
    );
    assert_eq!(
        read("Partition|JobID|SubmitLine|UID|ReqTRES\na|1|sbatch --wrap x\ny | z|0|cpu=1\nb|2|srun|0|cpu=1"),
        expected
    );
}

#[test]
fn steps_blank_lines_and_further_headings_are_passed_over() {
    let text = "\u{feff}JobID|ReqTRES\r\n\r\n1|cpu=1\r\n1.batch|\r\n\u{feff}JobID|ReqTRES\r\n2_[1-3%2]|cpu=1";
    assert_eq!(read(text), ["3: 1 - - [-]", "6: 2_[1-3%2] - - [-]"]);
}

#[test]
fn a_bad_row_is_named_and_spares_the_next() {
    let rows = read("JobID|Elapsed|ReqTRES|SubmitLine\n1|soon|cpu=1|\n2|0\n3|0|cpu=many|\n4|0||\n5|0|cpu=1|");
    let expected = [
        "2: `soon` is not a value for Elapsed",
        "3: the row has 2 columns, where the heading has 4",
        "4: `cpu=many` is not a value for ReqTRES",
        "5: the row has no ReqTRES",
        "6: 5 - - [-]",
    ];
    assert_eq!(rows, expected);
}

#[test]
fn totals_are_read_in_any_unit() {
    for memory in ["1536", "1536M", "1.50G", "1572864K"] {
        assert_eq!(SacctTres::parse(&format!("cpu=2,mem={memory}")).unwrap().memory_mib, 1536);
    }
    let tres = SacctTres::parse("gres/gpu:a100=2,gres/gpu=2,gres/scratch=1K,license/x=3").unwrap();
    assert_eq!(tres.specific_gres().collect::<Vec<_>>(), [&("gpu:a100", 2), &("scratch", 1024)]);
    assert_eq!((tres.gpus(), &tres.licenses[..]), (2, &[("x", 3)][..]));
}

proptest::proptest! {
    #[test]
    fn no_text_causes_a_panic(rows in "([0-9|.\n é]|cpu=|mem=|G|sbatch){0,60}") {
        for heading in ["JobID|JobName|ReqTRES|Constraints|SubmitLine", "SubmitLine|ReqTRES|JobID|", "JobID|ReqTRES"] {
            let jobs = read(&format!("{heading}\n{rows}"));
            assert!(jobs.len() <= rows.lines().count());
        }
    }
}

#[test]
fn carriage_returns_alone_are_named() {
    assert_eq!(Heading::new("JobID|ReqTRES|User\r1|cpu=1|al\r").unwrap_err(), SacctError::CarriageReturns);
}

#[test]
fn a_bar_in_a_name_does_not_go_to_a_column_that_cannot_hold_one() {
    let rows = read("JobID|JobName|NodeList|Partition|Priority|ReqTRES\n8|fit|two|oak1|work|500|cpu=1");
    assert_eq!(rows, ["2: 8 work - [-]"]);
}

#[test]
fn a_bar_does_not_go_to_a_text_that_is_empty_or_a_folder() {
    for text in [
        "JobID|JobName|User|Partition|Comment|ReqTRES\n8|fit|two|al|work||cpu=1",
        "JobID|JobName|User|Partition|WorkDir|ReqTRES\n8|fit|two|al|work|/home/a|b|cpu=1",
        "JobID|Partition|Constraints|Comment|ReqTRES\n8|work||fit|two|cpu=1",
        "JobID|Partition|Comment|Constraints|ReqTRES\n8|work|fit|two||cpu=1",
    ] {
        assert_eq!(read(text), ["2: 8 work - [-]"], "{text}");
    }
}
