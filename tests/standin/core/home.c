/* The machine's folders: the temporary directory, which is never $TMPDIR, and the cache. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "standin/core/control.h"

static struct {
    pthread_once_t once;
    standin_path path;
    bool is_private;
    atomic_bool exists;
} home = {PTHREAD_ONCE_INIT};

standin_path standin_join(const char *folder, const char *name) {
    standin_path path;
    if (snprintf(path.text, sizeof path.text, "%s/%s", folder, name) >= (int)sizeof path.text) {
        standin_violation("a path in %s is too long", folder);
    }
    return path;
}

static void make_folder(const char *path) {
    if (mkdir(path, 0700) != 0 && errno != EEXIST) {
        standin_violation("cannot make %s: %s", path, strerror(errno));
    }
}

static void make_home(void) {
    const char *shared = standin_text(STANDIN_HOME);
    home.is_private = *shared == '\0';
    if (home.is_private) {
        const char *base = getenv("TMPDIR");
        bool is_usable = base != NULL && access(base, W_OK) == 0;
        home.path = standin_join(is_usable ? base : "/tmp", "anekit-standin-XXXXXX");
        if (mkdtemp(home.path.text) == NULL) {
            standin_violation("cannot make %s: %s", home.path.text, strerror(errno));
        }
    } else {
        snprintf(home.path.text, sizeof home.path.text, "%s", shared);
        make_folder(home.path.text);
    }
    make_folder(standin_join(home.path.text, "T").text);
    make_folder(standin_join(home.path.text, "cache").text);
    home.exists = true;
}

standin_path standin_temporary_folder(void) {
    pthread_once(&home.once, make_home);
    return standin_join(home.path.text, "T");
}

standin_path standin_cache_folder(void) {
    pthread_once(&home.once, make_home);
    return standin_join(home.path.text, "cache");
}

bool standin_has_home(void) {
    return home.exists;
}

void standin_leave_home(void) {
    if (home.exists && home.is_private) {
        standin_remove(home.path.text);
    }
}

typedef void visitor(const char *path, mode_t mode, void *context);

/* Visits what a folder holds, the deepest first. */
static void walk(const char *path, visitor *visit, void *context) {
    DIR *folder = opendir(path);
    if (folder == NULL) {
        return;
    }
    for (struct dirent *entry = readdir(folder); entry != NULL; entry = readdir(folder)) {
        standin_path child = standin_join(path, entry->d_name);
        bool is_dots = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
        struct stat facts;
        if (is_dots || lstat(child.text, &facts) != 0) {
            continue;
        }
        if (S_ISDIR(facts.st_mode)) {
            walk(child.text, visit, context);
        }
        visit(child.text, facts.st_mode, context);
    }
    closedir(folder);
}

static bool is_locked(const char *path) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return false;
    }
    bool is_free = flock(file, LOCK_EX | LOCK_NB) == 0;
    close(file);
    return !is_free;
}

static void note_entry(const char *path, mode_t mode, void *context) {
    standin_census *census = context;
    size_t name_length = strlen(strrchr(path, '/') + 1);
    census->staging_folders += S_ISDIR(mode) && name_length == STANDIN_IDENTIFIER_LENGTH;
    census->file_locks += S_ISREG(mode) && is_locked(path);
    census->links += S_ISLNK(mode);
}

standin_census standin_survey(const char *path) {
    standin_census census = {0};
    walk(path, note_entry, &census);
    return census;
}

static void remove_entry(const char *path, mode_t mode, void *context) {
    (void)mode;
    (void)context;
    remove(path);
}

void standin_remove(const char *path) {
    if (unlink(path) != 0) {
        walk(path, remove_entry, NULL);
        rmdir(path);
    }
}

void standin_clear_cache(void) {
    if (home.exists) {
        walk(standin_cache_folder().text, remove_entry, NULL);
    }
}
