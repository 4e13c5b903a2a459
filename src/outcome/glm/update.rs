//! Proposals and updates for a generalised linear model's coefficients.

use super::laplace;
use super::likelihood::Likelihood;
use super::problem::{Problem, Unknowns};
use crate::math::random::{self, Rng};
use crate::math::special::{ln_add_exp, logistic};
use crate::outcome::design::{Design, Included};

/// A Metropolis-Hastings step for coefficients that these problems share, from their tailored proposal.
pub fn refresh<L: Likelihood>(parts: &[(&Problem<L>, &Unknowns)], values: &mut Vec<f64>, rng: &mut Rng) {
    if values.is_empty() {
        return;
    }
    let proposal = laplace::laplace(parts);
    let log_weight = |values: &[f64]| {
        let likelihood: f64 = parts.iter().map(|(problem, unknowns)| problem.log_likelihood(unknowns, values)).sum();
        likelihood + parts[0].1.log_prior(values) - proposal.log_density(values)
    };
    let candidate = proposal.draw(rng);
    if random::ln_uniform(rng) < log_weight(&candidate) - log_weight(values) {
        *values = candidate;
    }
}

/// [`refresh`] for one problem's own coefficients, which then join its offsets.
pub fn refresh_included<L: Likelihood>(
    problem: &mut Problem<L>,
    design: &Design,
    included: &mut Included,
    rng: &mut Rng,
) {
    let own = problem.unknowns(design, included.iter().map(|entry| entry.0));
    let mut values = included.iter().map(|entry| entry.1).collect();
    refresh(&[(problem, &own)], &mut values, rng);
    problem.absorb(&own, &values, 1.0);
    *included = own.terms.into_iter().zip(values).collect();
}

/// Proposes a cluster's indicators one after another and then its coefficients, or replays that for the
/// `current` ones. Returns them with the log of `prior × likelihood / proposal`.
pub fn propose<L: Likelihood>(
    problem: &Problem<L>,
    design: &Design,
    current: Option<&Included>,
    rng: &mut Rng,
) -> (Included, f64) {
    let groups = design.candidates().iter().map(|&group| &design.groups[group]);
    let (certain, uncertain): (Vec<_>, Vec<_>) = groups.partition(|group| group.inclusion.probability() == 1.0);
    let mut unknowns = problem.unknowns(design, certain.iter().flat_map(|group| group.terms.clone()));
    let (mut laplace, mut log_weight) = (problem.laplace(&unknowns), 0.0);
    if !uncertain.is_empty() {
        let (mut fitted, mut terms) = (problem.clone(), unknowns.terms.clone());
        fitted.absorb(&unknowns, &laplace.mode, 1.0);
        let mut null = fitted.log_likelihood(&unknowns, &[]);
        for group in uncertain {
            let extra = fitted.unknowns(design, group.terms.clone());
            let (proposal, probability) = (fitted.laplace(&extra), group.inclusion.probability());
            let log_odds = (proposal.log_evidence - null).max(-50.0) + (probability / (1.0 - probability)).ln();
            let included = match current {
                Some(current) => current.iter().any(|entry| entry.0 == group.terms.start),
                None => random::uniform(rng) < logistic(log_odds),
            };
            let (prior, log_odds) = if included { (probability, log_odds) } else { (1.0 - probability, -log_odds) };
            log_weight += prior.ln() + ln_add_exp(0.0, -log_odds);
            if included {
                terms.extend(group.terms.clone());
                fitted.absorb(&extra, &proposal.mode, 1.0);
                null = fitted.log_likelihood(&extra, &[]);
            }
        }
        if terms.len() > unknowns.terms.len() {
            unknowns = problem.unknowns(design, terms);
            laplace = problem.laplace(&unknowns);
        }
    }
    let values = match current {
        Some(current) => unknowns.terms.iter().map(|&term| value_of(current, term)).collect(),
        None => laplace.draw(rng),
    };
    log_weight += problem.log_weight(&unknowns, &laplace, &values);
    (unknowns.terms.into_iter().zip(values).collect(), log_weight)
}

fn value_of(included: &Included, term: usize) -> f64 {
    included.iter().find(|entry| entry.0 == term).map_or(0.0, |entry| entry.1)
}

/// Draws every cluster's indicator of one group, by `choose` from their log Bayes factors. A cluster that lacks the
/// group first draws coefficients from their proposal (Carlin and Chib, 1995). Each problem's offsets must hold
/// all of its cluster's terms.
pub fn toggle<L: Likelihood>(
    problems: &mut [Problem<L>],
    clusters: &mut [Included],
    design: &mut Design,
    group: usize,
    rng: &mut Rng,
    choose: impl FnOnce(&mut Design, &[f64], &mut Rng) -> Vec<bool>,
) {
    let terms = design.groups[group].terms.clone();
    let candidates = problems.iter_mut().zip(clusters.iter_mut()).map(|(problem, included)| {
        let unknowns = problem.unknowns(design, terms.clone());
        let mut values = Vec::new();
        if included.iter().any(|entry| entry.0 == terms.start) {
            values.extend(terms.clone().map(|term| value_of(included, term)));
            included.retain(|entry| !terms.contains(&entry.0));
            problem.absorb(&unknowns, &values, -1.0);
        }
        let laplace = problem.laplace(&unknowns);
        if values.is_empty() {
            values = laplace.draw(rng);
        }
        let log_factor = problem.log_weight(&unknowns, &laplace, &values) - problem.log_likelihood(&unknowns, &[]);
        (log_factor, (unknowns, values))
    });
    let (factors, candidates): (Vec<f64>, Vec<_>) = candidates.unzip();
    let chosen = choose(design, &factors, rng);
    for (slot, (unknowns, values)) in candidates.into_iter().enumerate().filter(|&(slot, _)| chosen[slot]) {
        problems[slot].absorb(&unknowns, &values, 1.0);
        clusters[slot].extend(terms.clone().zip(values));
    }
}
