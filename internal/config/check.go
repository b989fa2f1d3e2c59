package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"
)

var pathSegment = regexp.MustCompile(`^\.*[\w~-][\w.~-]*$`)

// check applies the rule that a flag's check tag names to one of its values.
// A flag without a default may be empty.
func check(flag *kong.Flag, value reflect.Value) error {
	if !flag.HasDefault && value.IsZero() {
		return nil
	}
	switch flag.Tag.Get("check") {
	case "positive":
		if value.Int() <= 0 {
			return fmt.Errorf("must be above zero, not %v", value)
		}
	case "address":
		return checkAddress(value.String())
	case "url":
		return checkURL(value.String())
	case "url-path":
		return checkURLPath(value.String())
	case "hosts":
		for i := range value.Len() {
			if err := checkHost(value.Index(i).String()); err != nil {
				return err
			}
		}
	case "file":
		_, err := os.ReadFile(value.String())
		return err
	}
	return nil
}

func checkAddress(address string) error {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return fmt.Errorf("%q is not a host and a port, such as 127.0.0.1:7420", address)
	}
	return nil
}

// checkURL does not repeat the address, which may have been pasted with a token.
func checkURL(address string) error {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" ||
		parsed.User != nil || strings.ContainsAny(address, "?#") || checkURLPath(parsed.EscapedPath()) != nil {
		return errors.New("must be a plain address with no password, query or fragment, such as https://belay.example.com")
	}
	return nil
}

func checkURLPath(path string) error {
	segments := strings.Trim(path, "/")
	if segments == "" {
		return nil
	}
	for segment := range strings.SplitSeq(segments, "/") {
		if !pathSegment.MatchString(segment) {
			return fmt.Errorf("%q is not a plain URL path, such as /tools/belay", path)
		}
	}
	return nil
}

func checkHost(host string) error {
	if net.ParseIP(host) != nil {
		return nil
	}
	if parsed, err := url.Parse("//" + host); err != nil || parsed.Host != host || parsed.Hostname() == "" || strings.Contains(host, "*") {
		return fmt.Errorf("%q is not a host name, such as belay.example.com", host)
	}
	return nil
}
