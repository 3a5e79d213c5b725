package link

import (
	"reflect"
	"slices"
	"strings"
)

// A feature is a field of a [Behaviour], named by its JSON path, such as "password" or "rules.country".
// Each edge lists the features that it knows in its heartbeat, and the control plane refuses a link that uses
// any other. Both lists are derived from the type by reflection, so a new field needs no entry here.

// These features are not fields of a behaviour.
const (
	FeatureAliases    = "aliases"
	FeatureIgnoreCase = "ignore_case"
	// FeatureSitePages covers a domain's brand, language and robots.txt, and the path in its not-found URL.
	FeatureSitePages = "site_pages"
)

// KnownFeatures returns all features that this program knows.
func KnownFeatures() []string {
	fields := featuresOfType("", reflect.TypeFor[Behaviour]())
	return append(fields, FeatureAliases, FeatureIgnoreCase, FeatureSitePages)
}

// Features returns the features that the behaviour uses.
func (b *Behaviour) Features() []string {
	used := featuresOfValue("", reflect.ValueOf(b).Elem())
	slices.Sort(used)
	return slices.Compact(used)
}

func featuresOfType(prefix string, t reflect.Type) (features []string) {
	switch t.Kind() {
	case reflect.Slice, reflect.Pointer:
		return featuresOfType(prefix, t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if name := jsonName(field); name != "" {
				features = append(features, prefix+name)
				features = append(features, featuresOfType(prefix+name+".", field.Type)...)
			}
		}
	}
	return features
}

func featuresOfValue(prefix string, v reflect.Value) (features []string) {
	switch v.Kind() {
	case reflect.Pointer:
		return featuresOfValue(prefix, v.Elem())
	case reflect.Slice:
		for _, element := range v.Seq2() {
			features = append(features, featuresOfValue(prefix, element)...)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if name := jsonName(field); name != "" && !value.IsZero() {
				features = append(features, prefix+name)
				features = append(features, featuresOfValue(prefix+name+".", value)...)
			}
		}
	}
	return features
}

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}
