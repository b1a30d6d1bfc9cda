#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <vector>

namespace bandloom::detail {

/// A vector that allocates only beyond `kInline` entries. It converts to and from `std::vector`.
template <class T, size_t kInline>
class InlineVector {
 public:
  using value_type = T;

  InlineVector() = default;
  explicit InlineVector(size_t count) { resize(count); }
  template <std::forward_iterator Iterator>
  InlineVector(Iterator first, Iterator last) {
    assign(first, last);
  }
  InlineVector(std::initializer_list<T> values) : InlineVector(values.begin(), values.end()) {}
  InlineVector(const std::vector<T>& values) : InlineVector(values.begin(), values.end()) {}
  operator std::vector<T>() const { return {begin(), end()}; }

  size_t size() const { return spilled_.empty() ? near_count_ : spilled_.size(); }
  bool empty() const { return size() == 0; }
  T* data() { return spilled_.empty() ? near_.data() : spilled_.data(); }
  const T* data() const { return spilled_.empty() ? near_.data() : spilled_.data(); }
  T* begin() { return data(); }
  const T* begin() const { return data(); }
  T* end() { return data() + size(); }
  const T* end() const { return data() + size(); }
  T& operator[](size_t index) { return data()[index]; }
  const T& operator[](size_t index) const { return data()[index]; }
  const T& front() const { return *begin(); }
  const T& back() const { return end()[-1]; }

  template <std::forward_iterator Iterator>
  void assign(Iterator first, Iterator last) {
    resize(std::distance(first, last));
    for (T& entry : *this) entry = *first++;
  }
  void resize(size_t count) {
    if (spilled_.empty() && count <= kInline) {
      for (size_t i = near_count_; i < count; ++i) near_[i] = T{};
      near_count_ = count;
      return;
    }
    if (spilled_.empty()) spilled_.assign(begin(), end());
    near_count_ = 0;
    spilled_.resize(count);
  }
  void push_back(T value) {
    resize(size() + 1);
    end()[-1] = value;
  }
  void pop_back() { resize(size() - 1); }
  void push_front(T value) {
    push_back(value);
    std::rotate(begin(), end() - 1, end());
  }
  void pop_front() {
    std::rotate(begin(), begin() + 1, end());
    pop_back();
  }

  friend bool operator==(const InlineVector& a, const InlineVector& b) {
    return std::ranges::equal(a, b);
  }

 private:
  std::array<T, kInline> near_{};
  size_t near_count_ = 0;
  std::vector<T> spilled_;  ///< all the entries, or none
};

}  // namespace bandloom::detail
