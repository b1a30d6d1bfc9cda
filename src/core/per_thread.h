#pragma once

namespace bandloom::detail {

/// This thread's `T`, one for each `Owner`. It is null once the ending thread has destroyed it,
/// since a later destructor or an `atexit` handler may still call the library.
template <class T, class Owner>
T* per_thread() {
  thread_local bool is_gone = false;
  struct Holder {
    T value;
    ~Holder() { is_gone = true; }
  };
  if (is_gone) return nullptr;
  thread_local Holder holder;
  return &holder.value;
}

}  // namespace bandloom::detail
