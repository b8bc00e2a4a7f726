/* Linked into jemalloc with `--wrap=mmap,--wrap=madvise`. Linux gives a huge page only to an aligned
 * 2 MiB that is wholly mapped and marked, and jemalloc grows by odd sizes, so the edges of all its
 * extents would get small pages. Here they are cut side by side from one aligned region.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20, REGION = 128 * HUGE_PAGE };

void *__real_mmap(void *, size_t, int, int, int, off_t);
int __real_madvise(void *, size_t, int);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *next, *end;

void *__wrap_mmap(void *wanted, size_t size, int protection, int flags, int file, off_t offset) {
    /* jemalloc's own locks guard this across a fork, since it maps only while it holds one. */
    if (wanted || size <= HUGE_PAGE || size > REGION / 4 || protection != (PROT_READ | PROT_WRITE))
        return __real_mmap(wanted, size, protection, flags, file, offset);
    pthread_mutex_lock(&lock);
    if (size > (size_t)(end - next)) {
        char *region = __real_mmap(NULL, REGION + HUGE_PAGE, protection, flags, file, offset);
        if (region == MAP_FAILED) {
            pthread_mutex_unlock(&lock);
            return __real_mmap(NULL, size, protection, flags, file, offset);
        }
        next = region + -(uintptr_t)region % HUGE_PAGE;
        end = next + REGION;
    }
    char *given = next;
    next += size;
    pthread_mutex_unlock(&lock);
    return given;
}

int __wrap_madvise(void *start, size_t size, int advice) {
    if (advice != MADV_HUGEPAGE) return __real_madvise(start, size, advice);
    /* Every thread's arena starts with one such extent, and most threads hardly touch theirs. */
    if (size <= HUGE_PAGE) return 0;
    /* Its last page is shared with the next extent, which is yet to come. */
    pthread_mutex_lock(&lock);
    if ((char *)start < end && (char *)start >= end - REGION) size = (size_t)(end - (char *)start);
    pthread_mutex_unlock(&lock);
    return __real_madvise(start, size, advice);
}
