//! Finds all facts that follow from some, by rules of the form "if all of these, then that".

use rustc_hash::FxHashMap;

use crate::fact::Fact;

#[derive(Default)]
pub(crate) struct Solver {
    states: FxHashMap<Fact, State>,
    rules: Vec<Rule>,
    /// The facts that hold and have not been handed out yet.
    fresh: Vec<Fact>,
}

#[derive(Default)]
struct State {
    holds: bool,
    /// The numbers of the rules that have it as a premise.
    rules: Vec<u32>,
}

struct Rule {
    missing_premises: usize,
    conclusion: Fact,
}

impl Solver {
    /// Adds a rule. All rules must be there before the first call of [`next`](Self::next).
    pub(crate) fn add(&mut self, premises: &[Fact], conclusion: Fact) {
        if premises.is_empty() {
            return self.assume(conclusion);
        }
        for premise in premises {
            self.states.entry(*premise).or_default().rules.push(self.rules.len() as u32);
        }
        self.rules.push(Rule { missing_premises: premises.len(), conclusion });
    }

    pub(crate) fn assume(&mut self, fact: Fact) {
        if !std::mem::replace(&mut self.states.entry(fact).or_default().holds, true) {
            self.fresh.push(fact);
        }
    }

    /// A fact that holds and has not been returned before.
    pub(crate) fn next(&mut self) -> Option<Fact> {
        let fact = self.fresh.pop()?;
        let waiting = self.states.get_mut(&fact).map(|state| std::mem::take(&mut state.rules));
        for number in waiting.unwrap_or_default() {
            let rule = &mut self.rules[number as usize];
            rule.missing_premises -= 1;
            if rule.missing_premises == 0 {
                let conclusion = rule.conclusion;
                self.assume(conclusion);
            }
        }
        Some(fact)
    }

    pub(crate) fn holds(&self, fact: Fact) -> bool {
        self.states.get(&fact).is_some_and(|state| state.holds)
    }
}
