//! A worker's place among the others.

/// Leaders begin the ops and followers answer them. Each role has one of a lane's two CPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Leader,
    Follower,
}

/// A lane is one pair of CPUs of the case's placement.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub lane: usize,
    pub role: Role,
}

impl Position {
    pub fn alone() -> Vec<Self> {
        Self::crowd(1, 0)
    }

    /// Workers 2n and 2n + 1 are partners, in lane n.
    pub fn pairs(pairs: usize) -> Vec<Self> {
        let pair = |lane| [Role::Leader, Role::Follower].map(|role| Self { lane, role });
        (0..pairs).flat_map(pair).collect()
    }

    /// Leaders and then followers, all in one lane.
    pub fn crowd(leaders: usize, followers: usize) -> Vec<Self> {
        let all = |role, count| std::iter::repeat_n(Self { lane: 0, role }, count);
        all(Role::Leader, leaders).chain(all(Role::Follower, followers)).collect()
    }
}
