package engine

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"

	"github.com/topoform/topoform/render/internal/helm"
	"github.com/topoform/topoform/render/internal/tree"
)

const (
	randomNames = `randAlphaNum randAlpha randAscii randNumeric randBytes randInt uuidv4 shuffle bcrypt htpasswd encryptAES
		genPrivateKey genCA genCAWithKey genSelfSignedCert genSelfSignedCertWithKey genSignedCert genSignedCertWithKey`

	// runFunctionNames are the functions of run.functions that Sprig does not have.
	runFunctionNames = "include tpl lookup toYaml fromYaml"

	// shallowNames are the functions that never descend into the entries of a map or a list that they are given.
	shallowNames = `required default empty coalesce ternary all any kindIs kindOf typeIs typeIsLike typeOf
		dict get unset hasKey keys values pick omit pluck dig
		list tuple first last rest initial append push prepend concat reverse compact chunk slice
		mustFirst mustLast mustRest mustInitial mustAppend mustPush mustPrepend mustReverse mustCompact mustChunk mustSlice`
)

// RandomFunctions lists the functions that [Options.Random] must supply.
func RandomFunctions() []string { return strings.Fields(randomNames) }

// takesSite holds the functions that get their call site as a hidden first argument.
var takesSite = setOf(randomNames + " include tpl")

var isShallowFunction = sync.OnceValue(func() map[string]bool { return setOf(shallowNames) })

func setOf(names string) map[string]bool {
	set := map[string]bool{}
	for name := range strings.FieldsSeq(names) {
		set[name] = true
	}
	return set
}

var sprigFunctions = sync.OnceValue(sprig.TxtFuncMap)

// fromSprig returns one of Sprig's functions, which it exports in no other way.
func fromSprig[F any](name string) F { return sprigFunctions()[name].(F) }

// pureFunctions returns the functions that keep no state in a run. The caller must not change the result.
func pureFunctions(version helm.Version) template.FuncMap {
	if version == helm.V4 {
		return helm4Functions()
	}
	return helm3Functions()
}

var helm3Functions = sync.OnceValue(func() template.FuncMap {
	functions := maps.Clone(sprigFunctions())
	delete(functions, "env")
	delete(functions, "expandenv")
	maps.Copy(functions, encodingFunctions())
	maps.Copy(functions, template.FuncMap{
		"required":      required,
		"getHostByName": func(string) string { return "" },
		"keys":          sortedKeys,
		"values":        sortedValues,
		// These are built into text/template. They are listed here so that they get guarded like the others.
		"print": fmt.Sprint, "printf": fmt.Sprintf, "println": fmt.Sprintln,
		"html": template.HTMLEscaper, "js": template.JSEscaper, "urlquery": template.URLQueryEscaper,
	})
	return functions
})

var helm4Functions = sync.OnceValue(func() template.FuncMap {
	functions := maps.Clone(helm3Functions())
	maps.Copy(functions, template.FuncMap{"mustToYaml": encodeYAML, "mustToToml": encodeTOML})
	maps.Copy(functions, durationFunctions())
	maps.Copy(functions, helm4TypeFunctions())
	return functions
})

// returnsScalar holds the functions that never return a map or a list, so that their result needs no check before it is
// printed.
var returnsScalar = sync.OnceValue(func() map[string]bool {
	scalar := setOf("include tpl toYaml not len eq ne lt le gt ge")
	for name, function := range helm3Functions() {
		switch reflect.TypeOf(function).Out(0).Kind() {
		case reflect.String, reflect.Bool, reflect.Int, reflect.Int64, reflect.Float64:
			scalar[name] = true
		}
	}
	return scalar
})

// function returns the implementation of a function for this run, or nil for one that is built into text/template.
func (r *run) function(name string) any {
	if function, found := r.givenFunctions[name]; found {
		return function
	}
	function, isOwn := r.boundFunctions[name]
	if !isOwn {
		function = pureFunctions(r.Helm)[name]
		if function != nil && !isShallowFunction()[name] {
			function = r.guard(function)
		}
	}
	if function != nil && r.dialect.traced {
		return withObserver(function, r.observerFor(name))
	}
	return function
}

// guard wraps a function so that its arguments go through [run.inspect] first. The wrapper has to keep the function's
// signature, which may have no error, so it fails by panicking. text/template turns that into an error.
func (r *run) guard(function any) any {
	check := func(values ...any) {
		if err := r.inspect(values...); err != nil {
			panic(err)
		}
	}
	// The most common signatures get a plain wrapper, which saves a second call by reflection.
	switch function := function.(type) {
	case func(any) string:
		return func(value any) string {
			check(value)
			return function(value)
		}
	case func(...any) string:
		return func(values ...any) string {
			check(values...)
			return function(values...)
		}
	case func(string, ...any) string:
		return func(format string, values ...any) string {
			check(values...)
			return function(format, values...)
		}
	}

	original := reflect.ValueOf(function)
	if !takesCollections(original.Type()) {
		return function
	}
	return reflect.MakeFunc(original.Type(), func(args []reflect.Value) []reflect.Value {
		for _, arg := range args {
			check(arg.Interface())
		}
		return forward(original, args)
	}).Interface()
}

func takesCollections(function reflect.Type) bool {
	return slices.ContainsFunc(slices.Collect(function.Ins()), func(t reflect.Type) bool {
		return t.Kind() == reflect.Interface || t.Kind() == reflect.Slice || t.Kind() == reflect.Map
	})
}

// forward calls a function with the arguments that a wrapper of the same type was given.
func forward(function reflect.Value, args []reflect.Value) []reflect.Value {
	if function.Type().IsVariadic() {
		return function.CallSlice(args)
	}
	return function.Call(args)
}

// functions returns the functions that use the state of the run, or count against its limits.
func (r *run) functions() template.FuncMap {
	functions := template.FuncMap{
		"include": r.include, "tpl": r.tpl, "lookup": r.lookup, "fail": r.fail,
		"toYaml": r.toYAML, "fromYaml": r.fromYAML, "dict": r.dict,
	}
	if r.dialect.seesFacts() {
		functions["supportsField"] = r.SupportsField
	}
	maps.Copy(functions, r.clockFunctions())
	maps.Copy(functions, r.sizeLimitedFunctions())
	return functions
}

func (r *run) lookup(apiVersion, kind, namespace, name string) (map[string]any, error) {
	content, err := r.Lookup(r.ctx, apiVersion, kind, namespace, name)
	if stopped := r.step(); stopped != nil {
		return nil, stopped
	}
	if content == nil {
		return map[string]any{}, err
	}
	return tree.Copy(content), err
}

func (r *run) fail(message string) (string, error) {
	if slices.Contains(r.Waived, message) {
		return "", nil
	}
	return "", &FailError{Message: message}
}

func required(message string, value any) (any, error) {
	if value == nil || value == "" {
		return value, &FailError{Message: message}
	}
	return value, nil
}

// environmentFunctions are the extra functions of a template of computed values. They fail if env is nil.
func environmentFunctions(env func(string) string) template.FuncMap {
	read := func(name string) (string, error) {
		if env == nil {
			return "", fmt.Errorf("a chart cannot read %s or any other part of the environment; only your own *.gotmpl values can", name)
		}
		return env(name), nil
	}
	return template.FuncMap{
		"env": read,
		"requiredEnv": func(name string) (string, error) {
			value, err := read(name)
			if err == nil && value == "" {
				err = errors.New("the environment variable " + name + " is not set")
			}
			return value, err
		},
	}
}
