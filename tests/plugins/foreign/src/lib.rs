//! A sound shared library that has nothing to do with allot.

#[unsafe(no_mangle)]
extern "C" fn answer() -> i32 {
    42
}
