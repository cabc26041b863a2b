//! What goes first when a review is too long.

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Always,
    High,
    Medium,
    Low,
}
