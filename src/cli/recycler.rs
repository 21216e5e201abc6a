//! Lets a thread reuse the small blocks that it frees. A request takes over a hundred, and malloc was a sixth of its time.
//!
//! mimalloc does this as well, but to set it up takes a quarter as long as a whole check.

#![allow(unsafe_code, reason = "an allocator hands out raw memory")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr;

const SMALLEST: usize = 24;
/// The sizes of blocks go up in steps of this, which is also their alignment.
const STEP: usize = 16;
const SIZES: usize = 256;
const MOST_KEPT_BYTES: usize = 1 << 20;

/// The system's allocator, behind a list of spare blocks for each thread and size.
pub struct Recycler;

struct Spares {
    /// The first block of each size, or null. A spare block begins with the address of the next.
    first: [Cell<*mut u8>; SIZES],
    /// The bytes that may still be kept.
    room: Cell<usize>,
}

thread_local! {
    static SPARES: Spares =
        const { Spares { first: [const { Cell::new(ptr::null_mut()) }; SIZES], room: Cell::new(0) } };
}

/// Call it once, and only on a thread that lasts as long as the command: what it keeps is never given back.
pub fn keep_spares() {
    SPARES.with(|spares| spares.room.set(MOST_KEPT_BYTES));
}

/// The list that serves a layout, and the layout of its blocks. Their sizes are those that malloc rounds up to anyway.
#[inline]
fn list_for(layout: Layout) -> Option<(usize, Layout)> {
    let list = layout.size().saturating_sub(SMALLEST - STEP + 1) / STEP;
    if list >= SIZES || layout.align() > STEP {
        return None;
    }
    Some((list, Layout::from_size_align(SMALLEST + list * STEP, STEP).ok()?))
}

// SAFETY: every block comes from `System` with the layout of its list, which fits what was asked for and holds a
// pointer. It is on one list of one thread at most, and only between `dealloc` and the `alloc` that takes it off.
unsafe impl GlobalAlloc for Recycler {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some((list, whole)) = list_for(layout) else { return unsafe { System.alloc(layout) } };
        SPARES.with(|Spares { first, room }| {
            let block = first[list].get();
            if block.is_null() {
                return unsafe { System.alloc(whole) };
            }
            first[list].set(unsafe { block.cast::<*mut u8>().read() });
            room.set(room.get() + whole.size());
            block
        })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let Some((list, whole)) = list_for(layout) else { return unsafe { System.dealloc(block, layout) } };
        SPARES.with(|Spares { first, room }| {
            let Some(left) = room.get().checked_sub(whole.size()) else {
                return unsafe { System.dealloc(block, whole) };
            };
            unsafe { block.cast::<*mut u8>().write(first[list].replace(block)) };
            room.set(left);
        })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe { System.alloc_zeroed(list_for(layout).map_or(layout, |(_, whole)| whole)) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let resized = unsafe { Layout::from_size_align_unchecked(size, layout.align()) };
        match (list_for(layout), list_for(resized)) {
            (None, None) => unsafe { System.realloc(block, layout, size) },
            (old, new) if old == new => block,
            _ => unsafe {
                let moved = self.alloc(resized);
                if !moved.is_null() {
                    moved.copy_from_nonoverlapping(block, layout.size().min(size));
                    self.dealloc(block, layout);
                }
                moved
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_thread_keeps_only_so_much() {
        let layout = Layout::new::<[u8; 1000]>();
        let churn = || {
            let blocks: Vec<_> = (0..2000).map(|_| unsafe { Recycler.alloc(layout) }).collect();
            blocks.into_iter().for_each(|block| unsafe { Recycler.dealloc(block, layout) });
            let first = SPARES.with(|spares| spares.first[list_for(layout).unwrap().0].get());
            let next =
                |block: &*mut u8| (!block.is_null()).then(|| unsafe { block.cast::<*mut u8>().read() });
            std::iter::successors(Some(first), next).count() - 1
        };
        assert_eq!(churn(), 0);
        keep_spares();
        assert_eq!([churn(), churn()], [MOST_KEPT_BYTES / 1000; 2]);
    }

    proptest! {
        #[test]
        fn blocks_are_aligned_and_keep_their_bytes(steps in prop::collection::vec((0..8_usize, 1..5000_usize, 0..7_usize), 1..200)) {
            keep_spares();
            let mut held: [Option<(*mut u8, Layout)>; 8] = [None; 8];
            for (slot, size, power) in steps {
                let (block, layout) = match held[slot] {
                    Some((block, layout)) if power > 1 => {
                        let block = unsafe { Recycler.realloc(block, layout, size) };
                        let kept = unsafe { std::slice::from_raw_parts(block, layout.size().min(size)) };
                        prop_assert!(kept.iter().all(|&byte| byte == slot as u8));
                        (block, Layout::from_size_align(size, layout.align()).unwrap())
                    }
                    old => {
                        old.into_iter().for_each(|(block, layout)| unsafe { Recycler.dealloc(block, layout) });
                        let layout = Layout::from_size_align(size, 1 << power).unwrap();
                        (unsafe { Recycler.alloc(layout) }, layout)
                    }
                };
                prop_assert!(block.addr().is_multiple_of(layout.align()));
                unsafe { block.write_bytes(slot as u8, size) };
                held[slot] = Some((block, layout));
            }
        }
    }
}
