"""Every algorithm of thrust and every device-wide one of CUB, each alone in its file."""

import pytest
from launching import TORCH_FLAGS, compared

pytestmark = pytest.mark.slow

# By header, the calls. `a` to `f` are device pointers, and `z` is the end of `a`.
THRUST = """
adjacent_difference: adjacent_difference(a,z,b)
binary_search: binary_search(a,z,b,b+n,c) lower_bound(a,z,b,b+n,c) upper_bound(a,z,b,b+n,c) equal_range(a,z,1)
copy: copy(a,z,(long*)b) copy_n(a,n,(long*)b) copy_if(a,z,b,Odd())
count: count(a,z,1) count_if(a,z,Odd())
equal: equal(a,z,b)
extrema: min_element(a,z) max_element(a,z) minmax_element(a,z)
fill: fill(a,z,1) fill_n(a,n,1)
find: find(a,z,1) find_if(a,z,Odd()) find_if_not(a,z,Odd())
for_each: for_each(a,z,Odd()) for_each_n(a,n,Odd())
gather: gather(a,z,b,c) gather_if(a,z,b,c,d)
generate: generate(a,z,Odd()) generate_n(a,n,Odd())
inner_product: inner_product(a,z,b,0)
logical: all_of(a,z,Odd()) any_of(a,z,Odd()) none_of(a,z,Odd())
merge: merge(a,z,b,b+n,c) merge_by_key(a,z,b,b+n,c,d,e,f)
mismatch: mismatch(a,z,b)
partition: partition(a,z,Odd()) partition_copy(a,z,b,c,Odd()) stable_partition(a,z,Odd())
partition: stable_partition_copy(a,z,b,c,Odd()) partition_point(a,z,Odd()) is_partitioned(a,z,Odd())
reduce: reduce(a,z) reduce_by_key(a,z,b,c,d)
remove: remove(a,z,1) remove_copy(a,z,b,1) remove_if(a,z,Odd()) remove_copy_if(a,z,b,Odd())
replace: replace(a,z,1,2) replace_if(a,z,Odd(),2) replace_copy(a,z,b,1,2) replace_copy_if(a,z,b,Odd(),2)
reverse: reverse(a,z) reverse_copy(a,z,b)
scan: inclusive_scan(a,z,b) exclusive_scan(a,z,b) inclusive_scan_by_key(a,z,b,c) exclusive_scan_by_key(a,z,b,c)
scatter: scatter(a,z,b,c) scatter_if(a,z,b,c,d)
sequence: sequence(a,z)
set_operations: set_difference(a,z,b,b+n,c) set_intersection(a,z,b,b+n,c) set_union(a,z,b,b+n,c)
set_operations: set_symmetric_difference(a,z,b,b+n,c) set_difference_by_key(a,z,b,b+n,c,d,e,f)
set_operations: set_intersection_by_key(a,z,b,b+n,c,e,f) set_union_by_key(a,z,b,b+n,c,d,e,f)
set_operations: set_symmetric_difference_by_key(a,z,b,b+n,c,d,e,f)
shuffle: shuffle(a,z,thrust::minstd_rand()) shuffle_copy(a,z,b,thrust::minstd_rand())
sort: sort(a,z) stable_sort(a,z,Less()) sort_by_key(a,z,b) stable_sort_by_key(a,z,b,Less()) is_sorted(a,z) is_sorted_until(a,z)
swap: swap_ranges(a,z,b)
tabulate: tabulate(a,z,Odd())
transform: transform(a,z,b,Odd()) transform_if(a,z,b,Odd(),Odd())
transform_reduce: transform_reduce(a,z,Odd(),0,Sum())
transform_scan: transform_inclusive_scan(a,z,b,Odd(),Sum()) transform_exclusive_scan(a,z,b,Odd(),0,Sum())
uninitialized_copy: uninitialized_copy(a,z,b) uninitialized_copy_n(a,n,b)
uninitialized_fill: uninitialized_fill(a,z,1) uninitialized_fill_n(a,n,1)
unique: unique(a,z) unique_copy(a,z,b) unique_by_key(a,z,b) unique_by_key_copy(a,z,b,c,d) unique_count(a,z)
"""
CUB = """
adjacent_difference: AdjacentDifference::SubtractLeft(a,n,Sum()) AdjacentDifference::SubtractRight(a,n,Sum())
adjacent_difference: AdjacentDifference::SubtractLeftCopy(a,b,n,Sum()) AdjacentDifference::SubtractRightCopy(a,b,n,Sum())
copy: Copy::Batched(&a,&b,c,n)
for: For::Bulk(n,Odd()) For::ForEach(a,z,Odd()) For::ForEachN(a,n,Odd()) For::ForEachCopy(a,z,Odd()) For::ForEachCopyN(a,n,Odd())
histogram: Histogram::HistogramEven(a,b,9,0,8,n) Histogram::HistogramRange(a,b,9,c,n)
memcpy: Memcpy::Batched(&a,&b,c,n)
merge: Merge::MergeKeys(a,n,b,n,c,Less()) Merge::MergePairs(a,b,n,c,d,n,e,f,Less())
merge_sort: MergeSort::SortKeys(a,n,Less()) MergeSort::SortPairs(a,b,n,Less()) MergeSort::SortKeysCopy(a,b,n,Less())
merge_sort: MergeSort::SortPairsCopy(a,b,c,d,n,Less()) MergeSort::StableSortKeys(a,n,Less()) MergeSort::StableSortPairs(a,b,n,Less())
partition: Partition::Flagged(a,b,c,d,n) Partition::If(a,b,c,n,Odd()) Partition::If(a,b,c,d,e,n,Odd(),Odd())
radix_sort: RadixSort::SortKeys(a,b,n) RadixSort::SortKeysDescending(a,b,n) RadixSort::SortPairs(a,b,c,d,n) RadixSort::SortPairsDescending(a,b,c,d,n)
reduce: Reduce::Reduce(a,b,n,Sum(),0) Reduce::Sum(a,b,n) Reduce::Min(a,b,n) Reduce::Max(a,b,n) Reduce::ArgMin(a,b,(long*)c,n)
reduce: Reduce::ArgMax(a,b,(long*)c,n) Reduce::TransformReduce(a,b,n,Sum(),Odd(),0) Reduce::ReduceByKey(a,b,c,d,e,Sum(),n)
run_length_encode: RunLengthEncode::Encode(a,b,c,d,n) RunLengthEncode::NonTrivialRuns(a,b,c,d,n)
scan: Scan::ExclusiveSum(a,b,n) Scan::InclusiveSum(a,b,n) Scan::ExclusiveScan(a,b,Sum(),0,n) Scan::InclusiveScan(a,b,Sum(),n)
scan: Scan::InclusiveScanInit(a,b,Sum(),0,n) Scan::ExclusiveSumByKey(a,b,c,n) Scan::InclusiveSumByKey(a,b,c,n)
scan: Scan::ExclusiveScanByKey(a,b,c,Sum(),0,n) Scan::InclusiveScanByKey(a,b,c,Sum(),n)
segmented_radix_sort: SegmentedRadixSort::SortKeys(a,b,n,n,c,d) SegmentedRadixSort::SortPairs(a,b,c,d,n,n,e,f)
segmented_reduce: SegmentedReduce::Reduce(a,b,n,c,d,Sum(),0) SegmentedReduce::Sum(a,b,n,c,d) SegmentedReduce::Min(a,b,n,c,d)
segmented_reduce: SegmentedReduce::Max(a,b,n,c,d) SegmentedReduce::ArgMin(a,(cub::KeyValuePair<int,int>*)b,n,c,d)
segmented_sort: SegmentedSort::SortKeys(a,b,n,n,c,d) SegmentedSort::StableSortPairs(a,b,c,d,n,n,e,f)
select: Select::Flagged(a,b,c,d,n) Select::If(a,b,c,n,Odd()) Select::FlaggedIf(a,b,c,d,n,Odd()) Select::Unique(a,b,c,n) Select::UniqueByKey(a,b,c,d,e,n)
transform: Transform::Transform(a,b,n,Odd()) Transform::TransformStableArgumentAddresses(a,b,n,Odd())
"""
PROGRAM = """
#include <c10/core/Device.h>
#include <thrust/execution_policy.h>
#include <thrust/random.h>
#include <%s>
struct Odd { __host__ __device__ int operator()(int x = 1) const { return x & 1; } };
struct Sum { __host__ __device__ int operator()(int x, int y) const { return x + y; } };
struct Less { __host__ __device__ bool operator()(int x, int y) const { return x < y; } };
void run(void* room, size_t bytes, int* a, int* b, int* c, int* d, int* e, int* f, int* z, int n) { (void)%s; }
"""


def calls(table, header, start, first):
    rows = (line.split(": ") for line in table.strip().splitlines())
    return [
        pytest.param(header % name, start + call.replace("(", f"({first}", 1), id=start + call)
        for name, listed in rows
        for call in listed.split()
    ]


@pytest.mark.parametrize(
    ("header", "call"),
    calls(THRUST, "thrust/%s.h", "thrust::", "thrust::device,")
    + calls(CUB, "cub/device/device_%s.cuh", "cub::Device", "room,bytes,"),
)
def test_its_kernels_are_those_of_plain_nvcc(tmp_path, header, call):
    verdict = compared(
        tmp_path, "k.cu", PROGRAM % (header, call), *TORCH_FLAGS, with_host_code=False
    )
    assert (verdict.differences, verdict.how) == ([], "trimmed"), verdict
    assert verdict.kernels > 1  # CUB always has an empty one
