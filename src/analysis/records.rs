//! Sets the properties of several groups against each other.

use itertools::Itertools;

use super::Group;
use super::properties::{Properties, Property, join, of};

/// What all the groups have in common, and for each of them what it has besides.
pub struct Records {
    pub shared: Properties,
    pub own: Vec<Properties>,
}

impl Records {
    pub fn of(groups: &[&Group<'_>]) -> Self {
        let mut each = vec![Properties::new(); groups.len()];
        let mut shared = Properties::new();
        for (group, properties) in groups.iter().zip(&mut each) {
            for &source in &group.sources {
                join(properties, &of(source));
            }
            join(&mut shared, properties);
        }
        let mut own = vec![Properties::new(); groups.len()];
        for (name, Property { role, items }) in &mut shared {
            let Some(common) = items else { continue };
            let told = each
                .iter()
                .map(|all| all.get(name).map_or(Some(Vec::new()), |one| one.items.clone()));
            let told = told.collect_vec();
            let all = common.len();
            common.retain(|item| told.iter().flatten().all(|items| items.contains(item)));
            for (own, mut items) in own.iter_mut().zip(told).filter(|_| common.len() < all) {
                if let Some(items) = &mut items {
                    items.retain(|item| !common.contains(item));
                }
                own.insert(name.clone(), Property { role: *role, items });
            }
        }
        Self { shared, own }
    }
}
