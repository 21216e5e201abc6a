use proptest::prelude::*;

use super::*;

/// The words of each step, with `$` for what is not known, `|` between ways and `&` for the background.
fn outline(script: &str) -> String {
    let at_start = |name: &str| match name {
        "SLURM_NTASKS" => Content::Text("4".into()),
        "SLURM_JOB_NODELIST" => Content::Text("n[1-3]".into()),
        "SLURM_CPUS_PER_TASK" => Content::Unset,
        _ => Content::Absent,
    };
    let way = |way: &Invocation| {
        let env =
            way.env.iter().map(|(name, value)| format!("{name}={}", value.as_deref().unwrap_or("-")).into());
        env.chain(way.args.clone()).collect::<Vec<ShellText>>().join(",").replace(variables::is_mark, "$")
    };
    let mark = |event| match event {
        Event::Run(run) => {
            let ways: Vec<_> = run.ways.iter().map(way).collect();
            Some(format!("({}){}", ways.join("|"), if run.is_background { "&" } else { "" }))
        }
        Event::Wait { all } => Some(if all { "wait" } else { "wait?" }.to_owned()),
        Event::Enter(Block::Step { .. }) => Some("<Step".to_owned()),
        Event::Enter(block) => Some(format!("<{block:?}")),
        Event::Leave => Some(">".to_owned()),
        Event::GaveUp => Some("...".to_owned()),
        Event::Program(_) => None,
    };
    events(script.as_bytes(), &at_start).into_iter().filter_map(mark).collect::<Vec<_>>().join(" ")
}

fn check(cases: &[(&str, &str)]) {
    for (script, expected) in cases {
        assert_eq!(outline(script), *expected, "{script}");
    }
}

/// bash gives the same words for each of these, as the next test shows.
const DECIDED: [(&str, &str); 24] = [
    ("srun -n 2 \\\n  'a b' 2>&1 # srun", "(-n,2,a b)"),
    ("srun -n $SLURM_NTASKS -c $SLURM_CPUS_PER_TASK a \"$SLURM_CPUS_PER_TASK\"", "(-n,4,-c,a,)"),
    ("srun ${SLURM_CPUS_PER_TASK:-1} ${SLURM_NTASKS:+-n 3} ${N:=5} $N \"${M:-}\"", "(1,-n,3,5,5,)"),
    ("K=2; W=$((SLURM_NTASKS * K + (1 << 2) - 7 / 2)); ((W++)); let W+=2; srun $W $[2**3]", "(12,8)"),
    ("srun $((SLURM_NTASKS > 2 ? -1 : 0)) $((!0 && 3 >= 3))", "(-1,1)"),
    ("O='-n 2  -l'; O+=' -u'; srun $O \"$O\"", "(-n,2,-l,-u,-n 2  -l -u)"),
    (
        "o=(-n \"1 2\" # why\n-l); o+=(x); srun \"${o[@]}\" ${#o[@]} ${o[2]} \"${o[*]}\"",
        "(-n,1 2,-l,x,4,-l,-n 1 2 -l x)",
    ),
    ("o=(); srun \"${o[@]}\" a", "(a)"),
    ("L=\"srun -c 2\"; $L a; eval \"$L 'b c'\"", "(-c,2,a) (-c,2,b c)"),
    ("f() { local n=$1; shift; srun -n $n \"$@\"; }; n=9; f 2 a 'b c'; srun $n", "(-n,2,a,b c) (9)"),
    ("function g { srun a; return; srun b; }; g; unused() { srun c; }", "(a)"),
    (
        "if [ \"$SLURM_NTASKS\" -gt 4 ]; then srun a; elif [[ -z $SLURM_CPUS_PER_TASK && 1 -lt 2 ]]; then srun b; fi",
        "(b)",
    ),
    ("[ a = b -o 1 -eq 1 ] && N=a || N=b; srun $N; ! test -n '' && srun c", "(a) (c)"),
    ("case n$SLURM_NTASKS in a|n1) srun a;; (n?) srun b;; *) srun c;; esac", "(b)"),
    ("for i in 1 {3..4} $(seq 2); do srun $i; done", "(1) (3) (4) (1) (2)"),
    ("for ((i=0; i<SLURM_NTASKS; i++)); do ((i % 2)) && continue; srun $i; done", "(0) (2)"),
    ("i=0; until [ $i -ge 9 ]; do i=$(expr $i + 1); [ $i = 3 ] && break; srun $i; done", "(1) (2)"),
    ("G=a100:4; F=x.tar.gz; srun ${G##*:} ${G%:*} ${F%%.*} ${F#*.} ${#G}", "(4,a100,x,tar.gz,6)"),
    ("N=1; (N=2); N=3 true; echo | N=4; srun $N", "(1)"),
    ("cat >/dev/null <<'END'\nsrun a\nEND\nsrun b", "(b)"),
    ("srun \"a\\$b\\c\" a\\ b $'x\\ty' \"$(echo \"c)\" d)\"", "(a$b\\c,a b,x\ty,c) d)"),
    ("set -- a b c; shift 2; srun $# $1 \"$2\"", "(1,c,)"),
    ("srun $(seq 5 | tail -n +2 | head -2) `seq 3 | wc -l` $(seq 1 0)", "(2,3,3)"),
    ("srun a; exit; srun b", "(a)"),
];

#[test]
fn follows_what_is_decided() {
    check(&DECIDED);
}

#[test]
fn bash_agrees() {
    for (script, expected) in DECIDED {
        let script = format!("SLURM_NTASKS=4; srun() {{ local IFS=,; printf '(%s) ' \"$*\"; }}\n{script}");
        let output = std::process::Command::new("bash").args(["-c", &script]).env_clear().output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout).trim_end(), expected, "{script}");
    }
}

#[test]
fn marks_what_is_not() {
    check(&[
        ("srun -n \"$N\" $(id -u) *.txt", "(-n,$,$,$.txt)"),
        ("source x; srun ${N:-4}", "($)"),
        ("N=1; read N; srun $N", "($)"),
        ("N=1; if x; then N=2; fi; srun $N $N", "(1,1|2,2)"),
        ("N=1; [ -e x ] || { N=2; exit; }; srun $N", "(1)"),
        ("f() { N=1; [ -e x ] && return; N=2; }; f; srun $N", "wait? (2|1)"),
        ("N=1; while [ -e x ]; do srun $N; N=2; done; srun $N", "<Loop ($) > ($)"),
        ("for f in *; do N=2; srun $N & done; wait $!", "<Loop (2)& > wait?"),
        ("if [ -e x ]; then srun a; else srun b; fi", "<Branch (a) > <Otherwise (b) >"),
        ("echo srun a; command -v srun; L=srun", ""),
        ("parallel srun a ::: 1; x=$(srun b)", "() (b)"),
        ("f() { srun a; }; trap f EXIT", "<Anytime (a) >"),
        ("f() { f; }; f", "..."),
    ]);
}

#[test]
fn follows_the_ways_of_starting_a_step() {
    check(&[
        ("time /usr/bin/srun a | tee log &\nwait", "(a)& wait"),
        ("cd x && timeout 5 srun a &>log &", "(a)&"),
        ("srun bash -c 'srun -l a'; srun srun b", "(bash,-c,srun -l a) <Step (-l,a) > (srun,b) <Step (b) >"),
        ("mapfile -t h < <(scontrol show hostnames); srun -w ${h[2]} \"${none[@]}\"", "(-w,n3)"),
        ("h=($(scontrol show hostnames)); srun -w ${h[1]}", "(-w,n2)"),
        (
            "SLURM_A=1; SLURM_NTASKS=2; export SLURM_B=3; SRUN_C=4 srun",
            "(SLURM_A=-,SLURM_B=3,SLURM_NTASKS=2,SRUN_C=4)",
        ),
    ]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_gives_steps_within_it(
        script in "(srun |if |then |fi|do |done|for |while |case |esac|function |eval |<<|\\$\\{|\\$\\(|\\[\\[ |[ \n;&|(){}<>'\"`$\\\\=#2aé\\[\\]:%+-]){0,30}"
    ) {
        for event in events(script.as_bytes(), &|_| Content::Absent) {
            prop_assert!(!matches!(event, Event::Run(run) if script.as_bytes().get(run.span.clone()).is_none()));
        }
    }
}
