/* The stand-in itself. The engine's tests mean something only if it catches mistakes, so these make
 * each mistake on purpose, in a process of its own. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/checked.h"
#include "base/file.h"
#include "engines/ane/host.h"
#include "standin/io_surface.h"
#include "support/scratch.h"
#include "support/testing.h"

#define QOS 21
#define ROW_BYTES 64
#define NEEDED_BYTES (2 * ROW_BYTES)

#define SEND(receiver, ...) send_words(receiver, __VA_ARGS__, 0, 0, 0, 0, 0, 0, 0, 0)
#define send_words(receiver, name, a, b, c, d, e, f, g, ...)                                       \
    objc_msgSend(receiver, sel_registerName(name), (uint64_t)(a), (uint64_t)(b), (uint64_t)(c),    \
                 (uint64_t)(d), (uint64_t)(e), (uint64_t)(f), (uint64_t)(g))
#define MAKE(class, ...) SEND(objc_getClass(#class), __VA_ARGS__)

#define PROGRAM(op)                                                                                \
    "program(1.3)\n[buildInfo = dict<string, string>({{\"coremlc-version\", \"1\"}})]\n"           \
    "{ func main<ios18>(tensor<fp16, [1, 2, 1, 3]> z, tensor<fp16, [1, 2, 1, 3]> a) {"             \
    "  tensor<fp16, [1, 2, 1, 3]> y = " op "(x = z, y = a); } -> (y); }"

static const char subtract[] = PROGRAM("sub");

static uint64_t pool;
static standin_id model;
static standin_id error;
static standin_id surfaces[3]; /* the inputs by symbol, then the output */
static standin_path folder;

static standin_id string(const char *text) {
    return MAKE(NSString, "stringWithUTF8String:", text);
}

static standin_id number(int value) {
    return MAKE(NSNumber, "numberWithInt:", value);
}

static standin_id data(const char *text) {
    return MAKE(NSData, "dataWithBytes:length:", text, strlen(text));
}

static standin_id empty(void) {
    return MAKE(NSDictionary, "dictionary");
}

static standin_id array(const standin_id *items, size_t count) {
    return MAKE(NSArray, "arrayWithObjects:count:", items, count);
}

static const char *text_of(standin_id object) {
    return ((const ns_bytes *)standin_resolve(object, "NSString", "test"))->bytes;
}

static standin_id descriptor(standin_id text, standin_id weights) {
    return MAKE(_ANEInMemoryModelDescriptor, "modelWithMILText:weights:optionsPlist:", text,
                weights);
}

static void write_text(const char *name, const char *text) {
    assert_ok(ak_make_folders(standin_join(folder.text, "weights").text));
    assert_ok(ak_file_write(standin_join(folder.text, name).text, text, strlen(text)));
}

static void stage(const char *text, standin_id weights) {
    model =
        MAKE(_ANEInMemoryModel, "inMemoryModelWithDescriptor:", descriptor(data(text), weights));
    folder = standin_join(text_of(SEND(model, "localModelPath")), ".");
    write_text("model.mil", text);
}

/* Says how it went on standard error, where the parent looks. */
static bool note(uint64_t result) {
    bool is_done = (uint8_t)result != 0;
    const char *failure = error != 0 ? text_of(SEND(error, "description")) : "no error object";
    fprintf(stderr, "%s\n", is_done ? "done" : failure);
    error = 0;
    return is_done;
}

static bool compile(void) {
    return note(SEND(model, "compileWithQoS:options:error:", QOS, empty(), &error));
}

static bool load(void) {
    return note(SEND(model, "loadWithQoS:options:error:", QOS, empty(), &error));
}

static standin_id surface(int size) {
    const char *const names[] = {"IOSurfaceWidth",           "IOSurfaceBytesPerRow",
                                 "IOSurfaceAllocSize",       "IOSurfaceHeight",
                                 "IOSurfaceBytesPerElement", "IOSurfacePixelFormat"};
    const int values[] = {size, size, size, 1, 1, 0};
    standin_id keys[AK_COUNT_OF(names)];
    standin_id numbers[AK_COUNT_OF(names)];
    for (size_t i = 0; i < AK_COUNT_OF(names); i++) {
        keys[i] = string(names[i]);
        numbers[i] = number(values[i]);
    }
    return IOSurfaceCreate(MAKE(NSDictionary, "dictionaryWithObjects:forKeys:count:", numbers, keys,
                                AK_COUNT_OF(names)));
}

static standin_id request(size_t input_count, standin_id procedure) {
    standin_id wrappers[3];
    for (size_t i = 0; i < 3; i++) {
        wrappers[i] = MAKE(_ANEIOSurfaceObject, "objectWithIOSurface:", surfaces[i]);
    }
    standin_id indices[] = {number(0), number(1)};
    return MAKE(_ANERequest,
                "requestWithInputs:inputIndices:outputs:outputIndices:weightsBuffer:perfStats:"
                "procedureIndex:",
                array(wrappers, input_count), array(indices, input_count), array(wrappers + 2, 1),
                array(indices, 1), 0, 0, procedure);
}

static bool evaluate(size_t input_count) {
    return note(SEND(model, "evaluateWithQoS:options:request:error:", QOS, empty(),
                     request(input_count, number(0)), &error));
}

static uint16_t *halves(standin_id id) {
    return IOSurfaceGetBaseAddress(id);
}

/* Symbol 0 holds 1 and symbol 1 holds 2, in their first elements. */
static void get_ready(void) {
    stage(subtract, empty());
    compile();
    load();
    for (size_t i = 0; i < 3; i++) {
        surfaces[i] = surface(4 * NEEDED_BYTES);
        IOSurfaceLock(surfaces[i], 0, NULL);
        memset(halves(surfaces[i]), 0, 4 * NEEDED_BYTES);
        halves(surfaces[i])[0] = i == 0 ? 0x3c00 : 0x4000;
        IOSurfaceUnlock(surfaces[i], 0, NULL);
    }
}

static void show_result(void) {
    evaluate(2);
    IOSurfaceLock(surfaces[2], 1, NULL);
    fprintf(stderr, "result %04x, padding %04x\n", halves(surfaces[2])[0], halves(surfaces[2])[3]);
}

static void show_attributes(void) {
    fprintf(stderr, "is %s\n", text_of(SEND(SEND(model, "modelAttributes"), "description")));
}

static void unknown_selector(void) {
    SEND(string("a"), "noSuchThing");
}

static void text_as_a_string(void) {
    descriptor(string(subtract), empty());
}

static void nil_weights(void) {
    descriptor(data(subtract), 0);
}

static void nil_options(void) {
    stage(subtract, empty());
    SEND(model, "compileWithQoS:options:error:", QOS, 0, &error);
}

static void raw_procedure_index(void) {
    get_ready();
    request(2, 1);
}

static void use_after_the_pool(void) {
    standin_id text = string("a");
    objc_autoreleasePoolPop(pool);
    objc_retain(text);
}

static void over_release(void) {
    objc_release(string("a"));
}

static void no_pool(void) {
    objc_autoreleasePoolPop(pool);
    string("a");
}

static void use_after_fork(void) {
    if (fork() == 0) {
        string("a");
    }
    int status = 0;
    wait(&status);
}

static void free_a_loaded_model(void) {
    get_ready();
    objc_autoreleasePoolPop(pool);
}

static void leak_a_surface(void) {
    surface(ROW_BYTES);
    objc_autoreleasePoolPop(pool);
    exit(0);
}

static void leave_the_staging_folder(void) {
    stage(subtract, empty());
    objc_autoreleasePoolPop(pool);
    fprintf(stderr, "%s\n", standin_leak());
}

static void hold_a_file_lock(void) {
    standin_path path = standin_join(text_of(NSTemporaryDirectory()), "lock");
    flock(open(path.text, O_RDWR | O_CREAT, 0600), LOCK_EX);
    objc_autoreleasePoolPop(pool);
    fprintf(stderr, "%s\n", standin_leak());
}

static void unlock_with_other_options(void) {
    standin_id id = surface(ROW_BYTES);
    IOSurfaceLock(id, 0, NULL);
    IOSurfaceUnlock(id, 1, NULL);
}

static void report_fault(int signal_number) {
    (void)signal_number;
    static const char text[] = "memory fault\n";
    _exit(write(STDERR_FILENO, text, sizeof text - 1) < 0);
}

static void write_under_a_read_lock(void) {
    signal(SIGSEGV, report_fault);
    signal(SIGBUS, report_fault);
    standin_id id = surface(ROW_BYTES);
    IOSurfaceLock(id, 1, NULL);
    halves(id)[0] = 1;
}

static void evaluate_while_locked(void) {
    get_ready();
    IOSurfaceLock(surfaces[0], 0, NULL);
    evaluate(2);
}

static void output_is_an_input(void) {
    get_ready();
    surfaces[2] = surfaces[0];
    evaluate(2);
}

static void short_surface(void) {
    get_ready();
    surfaces[1] = surface(NEEDED_BYTES - 1);
    evaluate(2);
}

static void no_inputs(void) {
    get_ready();
    evaluate(0);
}

static void symbols_are_sorted(void) {
    get_ready();
    show_result();
}

static void symbols_are_shuffled(void) {
    standin_set(STANDIN_SHUFFLE, "1");
    symbols_are_sorted();
}

static void strides_are_widened(void) {
    standin_set(STANDIN_WIDEN, "1");
    get_ready();
    show_attributes();
}

static void attributes_before_loading(void) {
    stage(subtract, empty());
    compile();
    show_attributes();
}

static void compiles_the_staged_text(void) {
    standin_set(STANDIN_SYSTEM_VERSION, "26");
    stage(subtract, empty());
    write_text("model.mil", "not MIL");
    compile();
}

static void overwriting_changes_nothing(void) {
    get_ready();
    SEND(model, "unloadWithQoS:error:", QOS, &error);
    assert_false(ak_path_exists(folder.text));
    write_text("model.mil", PROGRAM("add"));
    load();
    show_result();
}

static void breaks_a_rule(void) {
    stage(PROGRAM("mod"), empty());
    compile();
}

static void two_weight_files(void) {
    standin_id key = string("data");
    standin_id paths[] = {string("@model_path/weights/a.bin"), string("@model_path/weights/b.bin")};
    standin_id files[2];
    for (size_t i = 0; i < 2; i++) {
        standin_id bytes = data(text_of(paths[i]));
        files[i] = MAKE(NSDictionary, "dictionaryWithObjects:forKeys:count:", &bytes, &key, 1);
    }
    stage(subtract, MAKE(NSDictionary, "dictionaryWithObjects:forKeys:count:", files, paths, 2));
    compile();
}

static void symbolic_link(void) {
    stage(subtract, empty());
    assert_int_equal(symlink("model.mil", standin_join(folder.text, "link").text), 0);
    compile();
}

static void moved_folder(void) {
    stage(subtract, empty());
    SEND(model, "setModelURL:", MAKE(NSURL, "fileURLWithPath:", string(folder.text)));
    compile();
}

static void huge_weight_file(void) {
    stage(subtract, empty());
    write_text("weights/weight.bin", "");
    assert_int_equal(truncate(standin_join(folder.text, "weights/weight.bin").text, 1LL << 32), 0);
    compile();
}

static void full_pool(void) {
    standin_set(STANDIN_POOL, "1");
    get_ready();
    stage(subtract, empty());
    load();
}

typedef struct scenario {
    const char *name;
    void (*play)(void);
    bool aborts;
    const char *says;
} scenario;

#define ABORTS(play, says)                                                                         \
    { #play, play, true, says }
#define SAYS(play, says)                                                                           \
    { #play, play, false, says }

static const scenario scenarios[] = {
    ABORTS(unknown_selector, "-[NSString noSuchThing]: unrecognized selector"),
    ABORTS(text_as_a_string, "a NSString in place of a NSData"),
    ABORTS(nil_weights, "nil in place of NSDictionary"),
    ABORTS(nil_options, "compileWithQoS:options:error:: nil"),
    ABORTS(raw_procedure_index, "0x1 is not an object"),
    ABORTS(use_after_the_pool, "the object was freed"),
    ABORTS(over_release, "over-release of a NSString"),
    ABORTS(no_pool, "autorelease with no pool"),
    ABORTS(free_a_loaded_model, "freed while loaded"),
    ABORTS(leak_a_surface, "left at exit: 1 surfaces"),
    ABORTS(unlock_with_other_options, "not locked with options 1"),
    ABORTS(evaluate_while_locked, "still locked"),
    ABORTS(output_is_an_input, "also bound elsewhere"),
    SAYS(use_after_fork, "after fork()"),
    SAYS(leave_the_staging_folder, "1 staging folders"),
    SAYS(hold_a_file_lock, "1 file locks"),
    SAYS(write_under_a_read_lock, "memory fault"),
    SAYS(short_surface, "status=0x1d"),
    SAYS(no_inputs, "no error object"),
    SAYS(symbols_are_sorted, "result 3c00, padding ffff"),
    SAYS(symbols_are_shuffled, "result bc00"),
    SAYS(strides_are_widened, "RowStride = 128;\n    Symbol = y@output"),
    SAYS(attributes_before_loading, "is {\n}"),
    SAYS(compiles_the_staged_text, "InvalidMILProgram"),
    SAYS(overwriting_changes_nothing, "result 3c00"),
    SAYS(breaks_a_rule, "InvalidMILProgram"),
    SAYS(two_weight_files, "Code=10"),
    SAYS(symbolic_link, "Code=10"),
    SAYS(moved_folder, "Code=10"),
    SAYS(huge_weight_file, "Code=10"),
    SAYS(full_pool, "no ANE resources"),
};

static char *own_path;

static int play(const char *name, const char *home) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    standin_set(STANDIN_HOME, home);
    if (ak_host_open_library("/AppleNeuralEngine") == NULL) {
        return 1;
    }
    for (size_t i = 0; i < AK_COUNT_OF(scenarios); i++) {
        if (strcmp(scenarios[i].name, name) == 0) {
            pool = objc_autoreleasePoolPush();
            scenarios[i].play();
        }
    }
    _exit(0);
}

static void check(const scenario *subject) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    const char *home = scratch_path(subject->name);
    pid_t child = fork();
    if (child == 0) {
        dup2(ends[1], STDERR_FILENO);
        execl(own_path, own_path, subject->name, home, (char *)NULL);
        _exit(1);
    }
    close(ends[1]);
    char said[8192] = "";
    FILE *stream = fdopen(ends[0], "r");
    assert_true(fread(said, 1, sizeof said - 1, stream) < sizeof said - 1);
    fclose(stream);
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    bool ended_right =
        subject->aborts ? WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT : status == 0;
    if (!ended_right || strstr(said, subject->says) == NULL) {
        fail_msg("%s ended with status %d, and said:\n%s", subject->name, status, said);
    }
}

static void catches_every_mistake(void **state) {
    (void)state;
    for (size_t i = 0; i < AK_COUNT_OF(scenarios); i++) {
        check(&scenarios[i]);
    }
}

int main(int argument_count, char **arguments) {
    if (argument_count == 3) {
        return play(arguments[1], arguments[2]);
    }
    own_path = arguments[0];
    const struct CMUnitTest tests[] = {scratch_test(catches_every_mistake)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
