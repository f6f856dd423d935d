#pragma once

namespace gpuexpect::detail {

template <typename Table>
typename Table::mapped_type ValueOrEmpty(const Table& table, const typename Table::key_type& key) {
  const auto found = table.find(key);
  return found != table.end() ? found->second : typename Table::mapped_type{};
}

}  // namespace gpuexpect::detail
