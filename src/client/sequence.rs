//! Which xid each of a client's requests gets.

use std::collections::HashMap;

use crate::Xid;

/// It gives an xid twice only when told to, since a table takes a request under a used xid for a retry.
pub struct Sequence {
    next: Xid,
    /// By client id, the highest counter that had been given out when the sequence was last moved away from that id.
    highest: HashMap<String, i32>,
    /// The counter that was given out last, if that was under the id of `next` and since the last move.
    last: Option<i32>,
}

impl Sequence {
    pub fn fresh() -> Self {
        Self { next: Xid::fresh(), highest: HashMap::new(), last: None }
    }

    pub fn peek(&self) -> &Xid {
        &self.next
    }

    pub fn take(&mut self) -> Xid {
        let xid = self.next.clone();
        self.next.counter = self.highest.get(&xid.client).map_or(xid.counter, |&highest| highest.max(xid.counter));
        self.last = Some(self.next.counter);
        if self.next.counter == i32::MAX {
            self.move_to(Xid::fresh());
        } else {
            self.next.counter += 1;
        }
        xid
    }

    pub fn move_to(&mut self, xid: Xid) {
        let left = std::mem::replace(&mut self.next, xid);
        self.highest.extend(self.last.take().map(|last| (left.client, last)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn take_from(sequence: &mut Sequence, xid: &str) -> [String; 3] {
        sequence.move_to(xid.parse().unwrap());
        [(); 3].map(|()| sequence.take().to_string())
    }

    #[test]
    fn only_the_xid_that_was_asked_for_is_given_twice() {
        let mut sequence = Sequence::fresh();
        assert_eq!(take_from(&mut sequence, "a:5"), ["a:5", "a:6", "a:7"]);
        assert_eq!(take_from(&mut sequence, "a:5"), ["a:5", "a:8", "a:9"]);
        assert_eq!(take_from(&mut sequence, "b:1"), ["b:1", "b:2", "b:3"]);
        sequence.move_to("a:1".parse().unwrap());
        assert_eq!(take_from(&mut sequence, "a:6"), ["a:6", "a:10", "a:11"]);
        assert_eq!(take_from(&mut sequence, "a:20"), ["a:20", "a:21", "a:22"]);
    }

    #[test]
    fn an_id_whose_last_counter_is_used_is_left_again_after_a_repeat() {
        let mut sequence = Sequence::fresh();
        for xid in ["a:2147483647", "a:7"] {
            let [first, second, _] = take_from(&mut sequence, xid);
            assert!(first == xid && !second.starts_with("a:"), "{first} {second}");
        }
    }
}
