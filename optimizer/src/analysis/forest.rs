//! A forest that grows at its leaves and answers ancestor queries in logarithmic time.
//!
//! Beside its parent, each node keeps one far ancestor, chosen as in Myers's skew-binary lists.

#[derive(Clone, Copy)]
struct Node {
    /// A root is its own parent.
    parent: usize,
    jump: usize,
    depth: usize,
}

/// Nodes are numbered from 0, in the order in which they were added.
#[derive(Default)]
pub(super) struct Forest {
    nodes: Vec<Node>,
}

impl Forest {
    pub fn add(&mut self, parent: Option<usize>) -> usize {
        let id = self.nodes.len();
        self.nodes.push(parent.map_or(Node { parent: id, jump: id, depth: 0 }, |parent| {
            let above = self.nodes[parent];
            let far = self.nodes[above.jump];
            let equal_strides = above.depth - far.depth == far.depth - self.nodes[far.jump].depth;
            Node { parent, jump: if equal_strides { far.jump } else { parent }, depth: above.depth + 1 }
        }));
        id
    }

    pub fn parent(&self, node: usize) -> Option<usize> {
        Some(self.nodes[node].parent).filter(|&parent| parent != node)
    }

    /// Whether `node` is `ancestor` or lies below it.
    pub fn contains(&self, ancestor: usize, node: usize) -> bool {
        self.climb(node, self.nodes[ancestor].depth) == ancestor
    }

    /// The lowest node that contains both, if they lie in one tree.
    pub fn common_ancestor(&self, a: usize, b: usize) -> Option<usize> {
        let (mut a, mut b) = (self.climb(a, self.nodes[b].depth), self.climb(b, self.nodes[a].depth));
        while a != b {
            let (above_a, above_b) = (self.nodes[a], self.nodes[b]);
            if above_a.depth == 0 {
                return None;
            }
            (a, b) = if above_a.jump == above_b.jump {
                (above_a.parent, above_b.parent)
            } else {
                (above_a.jump, above_b.jump)
            };
        }
        Some(a)
    }

    fn climb(&self, mut node: usize, depth: usize) -> usize {
        while self.nodes[node].depth > depth {
            let Node { parent, jump, .. } = self.nodes[node];
            node = if self.nodes[jump].depth >= depth { jump } else { parent };
        }
        node
    }
}

#[cfg(test)]
mod tests {
    use std::iter::successors;

    use super::Forest;

    #[test]
    fn agrees_with_walking_up_the_parents() {
        let mut forest = Forest::default();
        for node in 0..200_usize {
            forest.add((node % 97 != 0).then(|| node - 1 - (node * node % 5).min(node - 1)));
        }
        let path = |node| successors(Some(node), |&node| forest.parent(node)).collect::<Vec<_>>();
        for (a, b) in (0..200).flat_map(|a| (0..200).map(move |b| (a, b))) {
            let above_b = path(b);
            assert_eq!(forest.contains(a, b), above_b.contains(&a));
            assert_eq!(forest.common_ancestor(a, b), path(a).into_iter().find(|node| above_b.contains(node)));
        }
    }
}
