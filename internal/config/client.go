package config

// LoadProfiles returns the profiles in a config file, or none if path is empty.
func LoadProfiles(path string) ([]Profile, error) {
	if path == "" {
		return nil, nil
	}
	f, err := readFile(absolute(path))
	if err != nil {
		return nil, err
	}
	profiles := f.profiles()
	return profiles, f.err()
}
