//! A function's basic blocks, their order and their loops.

use std::ops::Range;

use crate::ptx::{Body, Statement};

#[derive(Debug, Default)]
pub(super) struct Block {
    pub(super) statements: Range<usize>,
    /// Its place in an order in which only the edge that repeats a loop leads back.
    pub(super) order: usize,
    /// The first block of each loop that it is in, from the outermost on.
    pub(super) loops: Vec<usize>,
}

/// The blocks of a function, in the order of its text.
pub(super) fn blocks_of(body: &Body<'_>) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    for (index, statement) in body.statements.iter().enumerate() {
        let follows_jump = index.checked_sub(1).is_some_and(|before| is_jump(body, before));
        match blocks.last_mut() {
            Some(last) if !follows_jump && !matches!(statement, Statement::Label(_)) => {
                last.statements.end += 1;
            }
            _ => blocks.push(Block { statements: index..index + 1, ..Block::default() }),
        }
    }
    let successors =
        Vec::from_iter((0..blocks.len()).map(|block| successors(body, &blocks, block)));
    let order = reverse_postorder(&successors);
    let mut predecessors = vec![Vec::new(); blocks.len()];
    for (place, block) in order.iter().enumerate() {
        blocks[*block].order = place;
        successors[*block].iter().for_each(|next| predecessors[*next].push(*block));
    }
    for header in order {
        mark_loop(&mut blocks, &predecessors, header);
    }
    blocks
}

fn is_jump(body: &Body<'_>, statement: usize) -> bool {
    let opcode = body.instruction(statement).map(|instruction| instruction.opcode());
    matches!(opcode, Some("bra" | "brx" | "ret" | "exit" | "trap"))
}

fn successors(body: &Body<'_>, blocks: &[Block], block: usize) -> Vec<usize> {
    let last = blocks[block].statements.end - 1;
    let jump = body.instruction(last).filter(|_| is_jump(body, last));
    let targets = jump.and_then(|jump| body.targets(jump)).unwrap_or_default();
    let goes_on = jump.is_none_or(|jump| jump.guard.is_some()) && block + 1 < blocks.len();
    let block_of = |statement| blocks.partition_point(|block| block.statements.end <= statement);
    goes_on.then_some(block + 1).into_iter().chain(targets.into_iter().map(block_of)).collect()
}

fn reverse_postorder(successors: &[Vec<usize>]) -> Vec<usize> {
    let mut is_seen = Vec::from_iter((0..successors.len()).map(|block| block == 0));
    let mut path = Vec::from_iter(successors.first().map(|next| (0, next.iter().rev())));
    let mut order = Vec::new();
    while let Some((block, rest)) = path.last_mut() {
        if let Some(&next) = rest.find(|next| !is_seen[**next]) {
            is_seen[next] = true;
            path.push((next, successors[next].iter().rev()));
        } else {
            order.push(*block);
            path.pop();
        }
    }
    order.reverse();
    order
}

/// A block is in the loop of `header` if it leads to an edge that goes back there.
fn mark_loop(blocks: &mut [Block], predecessors: &[Vec<usize>], header: usize) {
    let mut pending = predecessors[header].clone();
    while let Some(block) = pending.pop() {
        if blocks[block].order >= blocks[header].order
            && blocks[block].loops.last() != Some(&header)
        {
            blocks[block].loops.push(header);
            pending.extend(&predecessors[block]);
        }
    }
}
