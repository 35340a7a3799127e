//! The kernel accepts no witness for a wrong pair, however it was made.

use std::time::{Duration, Instant};

use fastrand::Rng;
use gcn_tv_mir::{Function, Target};
use gcn_tv_semantics::symbolic::{self, Exec, Held};
use gcn_tv_semantics::term::{Term, Terms};

use super::{Guesses, Kernel, Leader, Pair, Problem, Prover, Search, Shape, Strategy, Witness};
use crate::lowering::Agreement;
use crate::mir_side::{MirDescriptions, MirSide};
use crate::proof::names::Offer;
use crate::proof::witness::{Choice, Cut, Loosening, Variable};
use crate::solver::Solver;

/// A divergent loop with loads, a store, a scalar counter, a uniform copy, an undefined value and a free sign.
const INPUT: &str = "
bb.0:
  liveins: $vgpr0, $vgpr1, $vgpr2, $vgpr3
  %0:vgpr_32 = COPY $vgpr0
  %1:vgpr_32 = COPY $vgpr1
  %2:vgpr_32 = COPY $vgpr2
  %3:sreg_32 = COPY $vgpr3
  %4:sreg_64 = S_MOV_B64 0
  %5:sreg_32 = S_MOV_B32 0
  %6:vgpr_32 = IMPLICIT_DEF
bb.1:
  %7:sreg_64 = PHI %4, %bb.0, %19, %bb.1
  %8:vgpr_32 = PHI %1, %bb.0, %17, %bb.1
  %9:sreg_32 = PHI %5, %bb.0, %14, %bb.1
  %10:vgpr_32 = DS_READ_B32_gfx9 %0, 0, 0, implicit $exec
  DS_WRITE_B32_gfx9 %2, %8, 0, 0, implicit $exec
  %11:vgpr_32 = DS_READ_B32_gfx9 %0, 0, 0, implicit $exec
  %12:vgpr_32 = nsz nofpexcept V_ADD_F32_e32 %10, %1, implicit $mode, implicit $exec
  %13:vgpr_32 = V_AND_B32_e32 255, %6, implicit $exec
  %14:sreg_32 = S_ADD_I32 %9, %3, implicit-def dead $scc
  %15:vgpr_32 = V_XOR_B32_e32 %9, %11, implicit $exec
  S_NOP 0, implicit %12, implicit %13, implicit %15
  %17:vgpr_32 = V_ADD_U32_e32 -1, %8, implicit $exec
  %18:sreg_64 = V_CMP_GE_I32_e64 0, %17, implicit $exec
  %19:sreg_64 = SI_IF_BREAK %18, %7, implicit-def dead $scc, implicit $exec
  SI_LOOP %19, %bb.1, implicit-def dead $exec, implicit-def dead $scc, implicit $exec
  S_BRANCH %bb.2
bb.2:
  SI_END_CF %19, implicit-def dead $exec, implicit-def dead $scc, implicit $exec
  S_ENDPGM 0, implicit %15
";

/// Each edit of the input makes a wrong output, and one kind of false item in a witness would hide it.
const FAULTS: [(&str, &str); 9] = [
    ("V_XOR_B32_e32 %9, %11", "V_OR_B32_e32 %9, %11"),
    ("V_XOR_B32_e32 %9, %11", "V_XOR_B32_e32 %9, %10"),
    ("V_AND_B32_e32 255", "V_AND_B32_e32 511"),
    ("= nsz nofpexcept", "= nsz nnan nofpexcept"),
    ("S_MOV_B32 0", "S_MOV_B32 1"),
    ("S_ADD_I32 %9, %3", "S_SUB_I32 %9, %3"),
    ("COPY $vgpr3", "COPY $vgpr2"),
    ("V_CMP_GE_I32_e64", "V_CMP_GT_I32_e64"),
    ("PHI %1, %bb.0, %17", "PHI %1, %bb.0, %8"),
];

const FORGERIES: u64 = 150;

/// Changes witnesses, with the terms of the two runs as its material.
struct Forger {
    rng: Rng,
    /// The results of the output's run, in order.
    results: Vec<Offer>,
}

impl Forger {
    fn term_like(&mut self, terms: &Terms, model: Term) -> Term {
        let alike: Vec<Term> = self
            .results
            .iter()
            .map(|result| result.value)
            .filter(|&it| terms[it].width == terms[model].width)
            .collect();
        self.rng.choice(alike).unwrap_or(model)
    }

    fn corrupt(&mut self, terms: &Terms, witness: &mut Witness) {
        let Witness { narrows, invariants, answers } = witness;
        let number = self.rng.usize(..self.results.len());
        let result = self.results[number];
        match self.rng.u8(..11) {
            0 => *narrows = !*narrows,
            // Every result of the input is the output's, from some point on.
            1 => {
                answers.cuts = (number..self.results.len()).map(|at| (at, Cut::Equal(self.results[at].value))).collect()
            }
            2 => {
                let lanes = self.term_like(terms, Term::TRUE);
                answers.cuts =
                    vec![(number, Cut::Uniform { own: result.value, lanes }), (number, Cut::Equal(result.value))];
            }
            3 => answers.loads.iter_mut().for_each(|load| *load = Some(self.rng.usize(..3))),
            4 => answers.choices.fill(Choice::Output(result)),
            5 => {
                let follows = Some((self.rng.u64(..), Term::TRUE));
                answers.loosenings.fill(Loosening { clears: self.rng.bool(), equal: Some(result.value), follows });
            }
            6 => {
                let exec = self.rng.choice([Exec::Steady, Exec::Draining, Exec::Shrinking, Exec::Free]).unwrap();
                invariants.exec.values_mut().for_each(|old| *old = exec);
            }
            7 => invariants.places.after.clone_from(&invariants.places.before),
            8 => {
                let places = if self.rng.bool() { &mut invariants.places.before } else { &mut invariants.places.after };
                let index = self.rng.usize(..places.len().max(1));
                let held = self.rng.choice([Held::UNDEFINED, Held::known(result.value)]).unwrap();
                places.values_mut().skip(index).take(1).for_each(|place| *place = held);
            }
            9 => (invariants.places, invariants.overrun) = Default::default(),
            _ => {
                for (&term, variable) in &mut invariants.variables {
                    *variable = Variable { first: variable.first, next: self.term_like(terms, term) };
                }
            }
        }
    }
}

#[test]
fn no_corrupted_witness_proves_a_wrong_pair() {
    let parse = |text: &str| Function::parse_body(text, Target::new("gfx900", "").unwrap()).unwrap();
    let input = parse(INPUT);
    for (right, wrong) in FAULTS {
        assert!(INPUT.contains(right), "{right}");
        let output = parse(&INPUT.replace(right, wrong));
        let [of_input, of_output] = Agreement::new(&input, &output, &Default::default()).programs().unwrap();
        let sources = [&input, &output].map(MirSide::new);
        let (before, after) = (sources[0].with(&of_input), sources[1].with(&of_output));
        let descriptions = [&input, &output].map(|function| MirDescriptions::new(&input, function));
        let [of_itself, kernel] =
            [(before, &descriptions[0]), (after, &descriptions[1])].map(|(after, descriptions)| {
                Kernel::new(Problem { sides: Pair { before, after }, descriptions }, &Shape::default()).unwrap()
            });
        let mut terms = Terms::new(64, None);
        let mut prover = Prover::new(Solver { deadline: Instant::now() + Duration::from_secs(3600), folder: None });

        // A witness that the input refines itself is nearly one for the wrong output.
        let [true_witness, best_effort] = [&of_itself, &kernel]
            .map(|kernel| Search::new(kernel).propose(&mut terms, &mut prover, Strategy::SOLVER).unwrap());
        assert!(of_itself.check(&mut terms, &mut prover, &true_witness).is_ok());

        let mut guesses = Guesses::default();
        let mut leader = Leader::new(Pair { before, after }, Strategy::SOLVER, &mut guesses);
        symbolic::run(&mut terms, after.program, &kernel.plans().after, &mut leader);
        let mut forger = Forger { rng: Rng::new(), results: leader.into_lead().results };
        for seed in 0..FORGERIES {
            forger.rng.seed(seed);
            let mut witness = if seed % 2 == 0 { true_witness.clone() } else { best_effort.clone() };
            (0..seed / 2 % 4).for_each(|_| forger.corrupt(&terms, &mut witness));
            assert!(kernel.check(&mut terms, &mut prover, &witness).is_err(), "`{wrong}` is proved by {witness:?}");
        }
        assert!(!terms.exhausted());
    }
}
